// Package upgrade_test gives today's servers what other versions have stored:
// the released commit's own binaries, on PostgreSQL and Redis, and a later version's records.
package upgrade_test

import (
	_ "embed"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

var (
	//go:embed testdata/schema.sql
	schema string
	//go:embed testdata/services.yaml
	services string

	provider = testbed.Shared(&harness.Suite, func(t testing.TB) *harness.Provider { return harness.StartProvider(t) })
)

// todaysSource is the repository's root.
const todaysSource = "../.."

func clerk(groups ...string) harness.Identity {
	return harness.Identity{Subject: "clerk", Scopes: []string{"read", "write"}, Groups: groups, Claims: map[string]any{"email": "clerk@example.com"}}
}

// site is a deployment whose write server may only SELECT from the chain and INSERT into it.
type site struct {
	*harness.Deployment
	api   *api
	pages string
	// The chain has a server of its own, since audit.sql names roles.
	postgres *testbed.PostgresServer
	audit    string
}

// newSite sets up the chain with the audit.sql of a source tree.
func newSite(t *testing.T, source string, settings map[string]any) *site {
	t.Helper()
	s := &site{api: newAPI(t), postgres: testbed.Postgres(t)}
	s.audit = s.postgres.NewDatabase(t)
	s.runAuditSQL(t, source)
	pages, all := provider(t).PagesSettings(t)
	s.pages, all["auth.proof_key.file"] = pages, "keys/proof_key"
	maps.Copy(all, settings)
	s.Deployment = harness.Deploy(t, harness.Options{
		Services: services, Settings: all, Provider: provider(t),
		Database: harness.NewDatabaseOn(t, s.postgres, schema), AuditStore: s.postgres.DSN("postern_recorder", s.audit),
	})
	s.Write.Env = append(s.Write.Env, "API_URL="+s.api.URL)
	return s
}

func (s *site) runAuditSQL(t *testing.T, source string) {
	t.Helper()
	script, err := os.ReadFile(filepath.Join(source, "deploy", "sql", "audit.sql"))
	harness.Must(t, err)
	s.query(t, string(script))
}

// query runs SQL as the chain's owner.
func (s *site) query(t *testing.T, sql string) string {
	t.Helper()
	return s.postgres.Query(t, s.audit, sql)
}

// digest sums up the rows of the chain that meet a condition on seq.
func (s *site) digest(t *testing.T, where string) string {
	t.Helper()
	return s.query(t, fmt.Sprintf(`
		SELECT count(*), md5(string_agg(r::text, '' ORDER BY seq)) FROM postern_audit r WHERE %[1]s;
		SELECT count(*), md5(string_agg(m::text, '' ORDER BY seq, mark)) FROM postern_audit_marks m WHERE %[1]s`, where))
}

// api counts the effects on each order. It ignores a key that it has seen, and
// the start of an order's name says how it answers:
//
//	bad     it refuses, with no effect
//	lost    it acts, and replies 502, except to a request with a key once it is mended
//	hung    it acts, and never replies
type api struct {
	*httptest.Server
	mended atomic.Bool

	mu      sync.Mutex
	effects map[string]int
	keys    map[string]bool
}

func newAPI(t *testing.T) *api {
	a := &api{effects: map[string]int{}, keys: map[string]bool{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /{order}", a.act)
	routes.HandleFunc("GET /orders", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"state":"open"}`) })
	routes.HandleFunc("GET /shipped/{order}", func(w http.ResponseWriter, r *http.Request) {
		if !a.mended.Load() || a.count(r.PathValue("order")) == 0 {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	a.Server = httptest.NewServer(routes)
	t.Cleanup(a.Close)
	return a
}

func (a *api) act(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	order, key := r.PathValue("order"), r.Header.Get("Idempotency-Key")
	if strings.HasPrefix(order, "bad") {
		w.WriteHeader(http.StatusUnprocessableEntity)
		return
	}
	a.mu.Lock()
	if !a.keys[key] {
		a.effects[order]++
	}
	a.keys[key] = key != ""
	a.mu.Unlock()
	switch {
	case strings.HasPrefix(order, "hung"):
		<-r.Context().Done()
	case strings.HasPrefix(order, "lost") && (key == "" || !a.mended.Load()):
		w.WriteHeader(http.StatusBadGateway)
	default:
		fmt.Fprintf(w, `{"done":%q}`, order)
	}
}

func (a *api) count(order string) int { return a.counts()[order] }

func (a *api) counts() map[string]int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.effects)
}

func (a *api) wantNoRepeat(t *testing.T) {
	t.Helper()
	for order, count := range a.counts() {
		if count != 1 {
			t.Errorf("the order %s had %d effects", order, count)
		}
	}
}

// answer is "succeeded", "deduplicated" or an error's code, and the operation that it names.
func answer(r harness.Reply) (kind, operation string) {
	if r.Code() != "" {
		return r.Code(), harness.JSON(r.Body.Get("result.content.0.text").Text()).Get("error.operation_id").Text()
	}
	result := r.Body.Get("result.structuredContent")
	switch result.Get("deduplicated") {
	case "true":
		return "deduplicated", result.Get("operation_id").Text()
	case "false":
		return "succeeded", result.Get("operation_id").Text()
	default:
		return fmt.Sprintf("status %d, %v, %s", r.Status, r.Err, r.Body), ""
	}
}

// want makes a call, checks its answer and returns its operation.
func want(t *testing.T, c harness.Client, tool string, arguments harness.JSON, wanted string) string {
	t.Helper()
	kind, operation := answer(c.Call(tool, arguments))
	if kind != wanted {
		t.Errorf("%s %.120s: got %s, want %s", tool, arguments, kind, wanted)
	}
	return operation
}
