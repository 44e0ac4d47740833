// Package gates tests the gates and their pages from outside: in Chromium, with
// a real OpenID provider, on two write servers that share PostgreSQL and Redis.
package gates

import (
	_ "embed"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/e2e/harness/browser"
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

// shop is a deployment with two write servers.
type shop struct {
	*harness.Deployment
	read   *harness.Server
	writes [2]*harness.Server
	// pages is the public URL. Requests to it go to each of pageAddrs in turn.
	pages     string
	pageAddrs [2]string
	line      browser.SlowLine
	// parcels counts the requests to a courier whose answers leave their outcome unknown.
	parcels atomic.Int32
	// released counts the reservations that were undone, at a depot whose answer to a pickup leaves it unknown.
	released atomic.Int32
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{pageAddrs: [2]string{testbed.FreeAddr(t), testbed.FreeAddr(t)}}
	s.pages = s.balance(t) + "/approvals"
	courier := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.parcels.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(courier.Close)
	depot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			s.released.Add(1)
		} else if r.URL.Path == "/address" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"street":"Old Road"}`))
		} else if r.URL.Path == "/pickup" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(depot.Close)

	id, secret := provider(t).Register(t, s.pages+"/callback")
	s.Deployment = harness.Deploy(t, harness.Options{
		Services: services, Provider: provider(t), Database: harness.NewDatabase(t, harness.PostgreSQL, schema),
		Settings: map[string]any{
			"auth.proof_key.file":               "keys/proof_key",
			"write.wait":                        "1m",
			"write.approvals.url":               s.pages,
			"write.approvals.listen.env":        "PAGES",
			"write.approvals.client.id":         id,
			"write.approvals.client.secret.env": "PAGES_SECRET",
			"write.approvals.operators":         `"operators" in approver.groups`,
		},
	})
	s.read = s.Read.Start(t)
	s.Write.Env = append(s.Write.Env, "PAGES_SECRET="+secret, "COURIER_URL="+courier.URL, "DEPOT_URL="+depot.URL)
	for i, addr := range s.pageAddrs {
		s.Write.Env = append(s.Write.Env, "PAGES="+addr)
		s.writes[i] = s.Write.Start(t)
	}
	return s
}

func (s *shop) balance(t *testing.T) (url string) {
	var turn atomic.Uint32
	balancer := httptest.NewServer(s.line.Before(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", s.pageAddrs[turn.Add(1)%2]
	}}))
	t.Cleanup(balancer.Close)
	return balancer.URL
}

// agent is a caller who has verified the first customer.
type agent struct {
	replicas [2]harness.Client
	proof    string
}

func (s *shop) agent(t *testing.T, subject string) *agent {
	t.Helper()
	who := harness.Identity{Subject: subject, Scopes: []string{"shop:read", "shop:write"}}
	verified := s.read.As(t, who).Call("shop_verify", `{"email":"one@example.com","postcode":"A1"}`).Result(t)
	return &agent{replicas: [2]harness.Client{s.writes[0].As(t, who), s.writes[1].As(t, who)}, proof: verified.Get("proof").Text()}
}

// proved adds the agent's proof to the members of an object.
func (a *agent) proved(members string) harness.JSON {
	return harness.JSONf(`{"proof":%q,%s}`, a.proof, members)
}

func (a *agent) call(replica int, tool, members string) harness.Reply {
	return a.replicas[replica].Call(tool, a.proved(members))
}

// ask makes a call that needs approval, and returns its link.
func (a *agent) ask(t *testing.T, tool, members string) string {
	t.Helper()
	return a.call(0, tool, members).Error(t, "approval_required").Get("details.url").Text()
}

// records verifies the chain, and returns its records of one event.
func (s *shop) records(t *testing.T, event string) (found []harness.JSON) {
	t.Helper()
	s.Verify(t).Succeeded(t)
	for _, record := range s.Records(t) {
		if strings.Contains(string(record), `"event":"`+event+`"`) {
			found = append(found, record)
		}
	}
	return found
}
