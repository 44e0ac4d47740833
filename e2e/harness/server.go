package harness

import (
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Role is the read side, the write side or the login of a deployment, however many replicas it has.
type Role struct {
	// URL is the public URL, and so the audience of tokens.
	URL string
	// Env is the environment of replicas yet to start. A later entry wins.
	Env []string
	// Args is more of their command line.
	Args []string

	deployment *Deployment
	binary     string
	unusedAddr string
}

// Faulty returns the write side as built with the tag `faults`, with more variables.
func (d *Deployment) Faulty(t testing.TB, env ...string) *Role {
	t.Helper()
	return &Role{URL: d.Write.URL, Env: slices.Concat(d.Write.Env, env), deployment: d, binary: faultyWrite, unusedAddr: testbed.FreeAddr(t)}
}

// Server is one running replica.
type Server struct {
	*testbed.Process
	// URL is this replica's own MCP endpoint.
	URL string
	// Admin is the base URL of its health checks.
	Admin string

	role *Role
}

// Start starts a replica and waits until it is ready.
func (r *Role) Start(t testing.TB) *Server {
	t.Helper()
	s := r.StartUnready(t)
	s.Await(t, "/readyz", func() bool { return s.Probe("/readyz") == http.StatusOK })
	return s
}

// StartUnready starts a replica and waits only until it is alive. When the test
// ends, its log must be JSON and hold no database password and no token.
func (r *Role) StartUnready(t testing.TB) *Server {
	t.Helper()
	s := r.launch(t)
	t.Cleanup(func() {
		s.Kill(t)
		s.Logs(t)
		for _, secret := range []string{password, "eyJhbGciOi"} {
			if strings.Contains(s.Output(), secret) {
				t.Errorf("the log holds a secret that starts with %q", secret)
			}
		}
		if t.Failed() {
			t.Logf("the log of %s at %s:\n%s", r.binary, s.URL, s.Output())
		}
	})
	s.Await(t, "/healthz", func() bool { return s.Probe("/healthz") == http.StatusOK })
	return s
}

// Refusal starts a replica that must exit with status 1, and returns what it printed.
func (r *Role) Refusal(t testing.TB) string {
	t.Helper()
	s := r.launch(t)
	testbed.Eventually(t, r.binary+" to exit", func() bool { return s.Exited() || s.Probe("/readyz") == http.StatusOK })
	return Exit{Status: s.Stop(t, os.Kill), Stderr: s.Output()}.Failed(t)
}

func (r *Role) launch(t testing.TB) *Server {
	t.Helper()
	listen, admin := r.unusedAddr, testbed.FreeAddr(t)
	r.unusedAddr = testbed.FreeAddr(t)
	public, err := url.Parse(r.URL)
	Must(t, err)
	env := slices.Concat(r.Env, []string{"LISTEN=" + listen, "ADMIN=" + admin})
	process := testbed.StartProcess(t, r.deployment.command(t, r.binary, env, append([]string{"-c", "postern.yaml"}, r.Args...)...))
	return &Server{Process: process, URL: "http://" + listen + public.Path, Admin: "http://" + admin, role: r}
}

// Token returns a token for this side of the deployment.
func (r *Role) Token(t testing.TB, who Identity) string {
	t.Helper()
	return r.deployment.Provider.Token(t, r.URL, who)
}

// As returns a client of this replica that holds a token for who.
func (s *Server) As(t testing.TB, who Identity) Client {
	t.Helper()
	return Client{URL: s.URL, Token: s.role.Token(t, who)}
}

// Probe returns the status of an admin path, or 0 if nothing answers.
func (s *Server) Probe(path string) int { return Get(nil, s.Admin+path).Status }

// Logs returns the whole lines logged so far.
func (s *Server) Logs(t testing.TB) []JSON {
	t.Helper()
	output := s.Output()
	return Lines(t, output[:strings.LastIndex(output, "\n")+1])
}

// AwaitLog returns the first log line that holds all the texts.
func (s *Server) AwaitLog(t testing.TB, texts ...string) JSON {
	t.Helper()
	var found JSON
	s.Await(t, "a log line with "+strings.Join(texts, " and "), func() bool {
		for _, line := range s.Logs(t) {
			lacks := func(text string) bool { return !strings.Contains(string(line), text) }
			if !slices.ContainsFunc(texts, lacks) {
				found = line
				return true
			}
		}
		return false
	})
	return found
}
