package faults

import (
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

const approver = "finance-1"

// logins are by name.
type logins struct {
	since    time.Time
	tokens   map[string]string
	sessions map[string]harness.Session
}

// SignIn gives the callers and the approver new tokens and sessions, unless theirs will last a good while yet.
func (c *Cluster) SignIn(t testing.TB) {
	t.Helper()
	const fresh = 10 * time.Minute // A session lasts thirty.
	if before := c.logins.Load(); before != nil && time.Since(before.since) < fresh {
		return
	}
	l := &logins{since: time.Now(), tokens: map[string]string{}, sessions: map[string]harness.Session{}}
	var scopes []string
	for _, backend := range c.options.Backends {
		scopes = append(scopes, string(backend)+":record")
	}
	for _, caller := range Callers {
		l.tokens[caller] = c.Write.Token(t, harness.Identity{Subject: caller, Scopes: scopes})
	}
	if c.options.Pages != nil {
		for _, name := range append([]string{approver}, Callers...) {
			l.sessions[name] = c.options.Pages(t, c.pages+"/", name)
		}
	}
	c.logins.Store(l)
}

func (c *Cluster) isCallers(token string) bool {
	return slices.Contains(slices.Collect(maps.Values(c.logins.Load().tokens)), token)
}

// servePages passes the pages' public address on to the oldest replica, and returns their settings.
func (c *Cluster) servePages(t testing.TB, provider *harness.Provider) (settings map[string]any) {
	t.Helper()
	c.pages, settings = provider.PagesSettings(t)
	settings["write.approvals.listen"] = map[string]any{"env": "PAGES"}
	public, err := url.Parse(c.pages)
	harness.Must(t, err)
	listener, err := net.Listen("tcp", public.Host)
	harness.Must(t, err)
	server := &http.Server{Handler: &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", c.Replicas()[0].pagesAddr
	}}}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return settings
}

// Choice is a button on the page of a request.
type Choice string

// The choices. Only the requester may withdraw.
const (
	Approve  Choice = "approve"
	Deny     Choice = "deny"
	Withdraw Choice = "withdraw"
)

// Decision is a form that a person posted.
type Decision struct {
	Request string
	Choice  Choice
	Sent    time.Time
	// Status is the page's answer. With any but harness.DecisionTaken and DecisionRefused, it is not known what came of it.
	Status int
}

// Decide posts the form of the request that an answer names to this replica's pages.
func (r *Replica) Decide(asked Answer, choice Choice) {
	c, person := r.cluster, approver
	if choice == Withdraw {
		person = asked.Call.Caller
	}
	d := Decision{Request: asked.Request, Choice: choice, Sent: time.Now()}
	d.Status = c.logins.Load().sessions[person].Decide(r.pagesAddr, asked.Text.Get("error.details.url").Text(), string(choice))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.decisions = append(c.decisions, d)
}

// approvals follows the chain, to know which approved writes have yet to start.
type approvals struct {
	through   int64
	unstarted map[string]bool
}

func (c *Cluster) unstarted(t testing.TB) []string {
	t.Helper()
	if a := &c.approvals; c.options.Pages != nil {
		c.export(t, a.through, func(r Record, _ []byte) {
			if a.through = r.Seq; r.Event == "approval" && r.Status == "approved" {
				a.unstarted[r.Request] = true
			} else if r.Event == "approval" || r.Event == "intent" {
				delete(a.unstarted, r.Request)
			}
		})
	}
	return slices.Collect(maps.Keys(c.approvals.unstarted))
}
