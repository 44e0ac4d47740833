package outcomes_test

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

// backend is postern-write in front of a backend that logs each effect and never deduplicates.
type backend struct {
	Type faults.Backend
	// Desk is the API of node, in which an SQL tool's transaction can be held too.
	Desk string

	*harness.Deployment
	server *harness.Server
	client harness.Client
	// link leads to the backend, unless that is SQLite.
	link *faults.Link
	// db is nil unless IsSQL. Otherwise node is the backend, and keeps its files in dir.
	db   *harness.Database
	node *testbed.Process
	dir  string
}

func (b *backend) IsSQL() bool { return b.Type.IsSQL() }

func (b *backend) OnMySQL() bool { return b.db.OnMySQL() }

const schema = `CREATE TABLE behaviour (how varchar(16)); INSERT INTO behaviour VALUES ('');
	CREATE TABLE effects (item varchar(64), reply varchar(16) NOT NULL)`

func start(t *testing.T, kind faults.Backend) *backend {
	addr := testbed.FreeAddr(t)
	b := &backend{Type: kind, Desk: "http://" + addr + "/api", dir: t.TempDir()}
	harness.Must(t, os.WriteFile(filepath.Join(b.dir, "effects"), nil, 0o600))
	b.node = harness.StartEffects(t, addr, b.dir)
	address := map[faults.Backend]string{faults.HTTP: b.Desk, faults.MCP: "http://" + addr + "/mcp"}[kind]
	if b.IsSQL() {
		b.db = harness.NewDatabase(t, harness.Dialect(kind), schema)
		address = b.db.Writer
	}
	if kind == faults.MySQL {
		address += "?tls=false" // The link must see the statements.
	}
	if kind != faults.SQLite {
		routed, err := url.Parse(address)
		harness.Must(t, err)
		b.link = faults.NewLink(t, routed.Host)
		routed.Host = b.link.Addr()
		address = routed.String()
	}
	var services strings.Builder
	harness.Must(t, template.Must(template.ParseFiles("services.yaml")).Execute(&services, b))
	b.Deployment = harness.Deploy(t, harness.Options{Services: services.String(), Settings: map[string]any{"write.lease": faults.DefaultLease.String()}})
	b.Write.Env = append(b.Write.Env, "SHOP="+address)
	return b
}

// serve starts a replica, unless one is running.
func (b *backend) serve(t *testing.T) {
	if b.server == nil || b.server.Exited() {
		b.server = b.Write.Start(t)
		b.client = b.server.As(t, harness.Identity{Subject: "clerk", Scopes: []string{"shop:record"}})
	}
}

// behave sets how the backend takes the next calls: "", skip, refuse, garble or hold.
func (b *backend) behave(t *testing.T, how string) {
	if b.IsSQL() {
		b.db.Query(t, "UPDATE behaviour SET how = '"+how+"'")
	}
	b.tellNode(t, how)
}

func (b *backend) tellNode(t *testing.T, how string) {
	harness.Must(t, os.WriteFile(filepath.Join(b.dir, "how"), []byte(how), 0o600))
}

// send starts a call whose key is its item, and returns a function that waits for the reply.
func (b *backend) send(item string) func() harness.Reply {
	return b.client.Go("shop_record", harness.JSONf(`{"item":%q,"idempotency_key":%[1]q}`, item))
}

// effects counts at the backend.
func (b *backend) effects(t *testing.T, item string) int {
	if b.IsSQL() {
		count, err := strconv.Atoi(b.db.Query(t, "SELECT count(*) FROM effects WHERE item = '"+item+"'"))
		harness.Must(t, err)
		return count
	}
	logged, err := os.ReadFile(filepath.Join(b.dir, "effects"))
	harness.Must(t, err)
	return strings.Count(string(logged), item)
}

// recorded is the status that the chain gives its newest operation.
func (b *backend) recorded(t *testing.T) (status string) {
	for _, record := range harness.Lines(t, b.Postern(t, "audit", "export").Succeeded(t)) {
		if event := record.Get("event").Text(); event == "intent" || event == "outcome" || event == "resolved" {
			status = record.Get("status").Text()
		}
	}
	return status
}

// answerOf is a reply's error code, or one of the four words below.
func answerOf(reply harness.Reply) string {
	if reply.Err != nil {
		return noAnswer
	}
	text := harness.JSON(reply.Body.Get("result.content.0.text").Text())
	switch {
	case text.Get("status").Text() != succeeded:
		return cmp.Or(reply.Code(), string(reply.Body))
	case text.Get("deduplicated") == "true":
		return replayed
	case text.Get("result.reply") == "1":
		return succeeded
	default:
		return withoutResult
	}
}

const (
	noAnswer      = "no answer"
	succeeded     = "succeeded"
	withoutResult = "succeeded, without a result"
	replayed      = "replayed"
)
