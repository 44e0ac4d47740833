package gates

import (
	_ "embed"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

//go:embed testdata/treasury.yaml
var treasuryServices string

// treasury is a deployment whose one tool needs an approval, and whose replicas can be killed.
type treasury struct {
	shop
}

// replica is a write server that is built with the tag `faults`.
type replica struct {
	*harness.Server
	pagesAddr, faultDir string
}

// newTreasury also starts the replica at which people sign in.
func newTreasury(t *testing.T, settings map[string]any) (*treasury, replica) {
	t.Helper()
	s := &treasury{}
	pages, all := provider(t).PagesSettings(t)
	all["write.approvals.listen"], all["write.lease"] = map[string]any{"env": "PAGES"}, "2s"
	maps.Copy(all, settings)
	s.pages, s.Deployment = pages, harness.Deploy(t, harness.Options{
		Services: treasuryServices, Provider: provider(t), Database: harness.NewDatabase(t, harness.PostgreSQL, schema), Settings: all,
	})
	public, err := url.Parse(pages)
	harness.Must(t, err)
	return s, s.startAt(t, public.Host)
}

func (s *treasury) start(t *testing.T) replica { return s.startAt(t, testbed.FreeAddr(t)) }

func (s *treasury) startAt(t *testing.T, pagesAddr string) replica {
	t.Helper()
	dir := t.TempDir()
	return replica{s.Faulty(t, "PAGES="+pagesAddr, "POSTERN_FAULT_DIR="+dir).Start(t), pagesAddr, dir}
}

func (r replica) as(t *testing.T, subject string) harness.Client {
	return r.As(t, harness.Identity{Subject: subject, Scopes: []string{"treasury:pay"}})
}

// killAt has the replica send itself SIGKILL when it next reaches the point. The function that it returns waits for that.
func (r replica) killAt(t *testing.T, point string) (awaitDeath func()) {
	t.Helper()
	trigger := filepath.Join(r.faultDir, "kill-"+point)
	harness.Must(t, os.WriteFile(trigger, nil, 0o600))
	return func() {
		t.Helper()
		testbed.Eventually(t, "the kill at "+point, r.Exited)
		if _, err := os.Stat(trigger); err == nil {
			t.Fatalf("the replica ended, and not at %s", point)
		}
	}
}

// request is a payout that waits for approval.
type request struct {
	memo, id, link string
	arguments      harness.JSON
}

// askFor sends a key with every second memo.
func askFor(t *testing.T, clerk harness.Client, memo string) request {
	t.Helper()
	r := request{memo: memo, arguments: harness.JSONf(`{"memo":%q}`, memo)}
	if memo[len(memo)-1]%2 == 0 {
		r.arguments = harness.JSONf(`{"memo":%q,"idempotency_key":%[1]q}`, memo)
	}
	details := clerk.Call("treasury_pay", r.arguments).Error(t, "approval_required").Get("details")
	r.id, r.link = details.Get("approval_id").Text(), details.Get("url").Text()
	return r
}

// effects counts the backend's rows by memo.
func (s *treasury) effects(t *testing.T) map[string]int {
	counts := map[string]int{}
	for memo := range strings.FieldsSeq(s.Database.Query(t, "SELECT memo FROM effects")) {
		counts[memo]++
	}
	return counts
}
