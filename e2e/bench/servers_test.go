//go:build bench

package bench

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// server is a process under measurement.
type server struct {
	name   string
	url    *url.URL
	pid    int
	tokens []string
	// postgresPID is the process of the PostgreSQL that all servers share.
	postgresPID int
	// dir holds Postern's catalog, and admin is the URL of its probes and metrics.
	dir, admin string
	// log is the file that takes all that it prints.
	log string
	// quiet is set if it logs no line for a call.
	quiet bool
	// pprof is the address of its profiles, if it has any.
	pprof string
}

// deploy prepares Postern with a Redis and an empty chain of its own.
func (w *world) deploy(t *testing.T, services string) *harness.Deployment {
	return harness.Deploy(t, harness.Options{
		Services: services, Database: w.billing, Provider: w.provider, Audit: harness.NewDatabaseOn(t, w.postgres, ""),
		Settings: map[string]any{"auth.proof_key": map[string]string{"file": "keys/proof_key"}},
	})
}

func (w *world) startRead(t *testing.T, name, services string) *server {
	d := w.deploy(t, services)
	return w.startPostern(t, name, "postern-read", d.Dir, d.Read)
}

func (w *world) startWrite(t *testing.T, name string, d *harness.Deployment) *server {
	return w.startPostern(t, name, "postern-write", d.Dir, d.Write)
}

// startPostern stands in for Role.Start, which would keep the log in memory.
func (w *world) startPostern(t *testing.T, name, binary, dir string, role *harness.Role) *server {
	s, admin := w.newServer(t, name, role.URL), testbed.FreeAddr(t)
	path := harness.Binary(t, binary)
	if *profiles != "" {
		path, s.pprof = filepath.Join(profiledBinaries(t), binary), testbed.FreeAddr(t)
	}
	cmd := exec.Command(path, "-c", "postern.yaml", "--log-level", w.logLevel)
	cmd.Dir, s.dir, s.admin = dir, dir, "http://"+admin
	cmd.Env = slices.Concat(role.Env, w.apiEnv(), []string{"LISTEN=" + s.url.Host, "ADMIN=" + admin, "POSTERN_PROFILE=" + s.pprof})
	s.start(t, cmd, func() bool { return harness.Get(nil, s.admin+"/readyz").Status == http.StatusOK })
	w.proveTokensAreChecked(t, s)
	return s
}

func (w *world) startToolbox(t *testing.T) *server {
	s := w.newServer(t, "Toolbox", "http://"+testbed.FreeAddr(t)+"/mcp")
	cmd := exec.Command(testbed.Program(t, "toolbox", "run the benchmark with `make bench`"),
		"--config", "testdata/toolbox.yaml", "--address", "127.0.0.1", "--port", s.url.Port(), "--toolbox-url", s.url.String(),
		"--logging-format", "JSON", "--log-level", w.logLevel, "--disable-version-check", "--disable-reload")
	_, dbPort, _ := net.SplitHostPort(w.postgres.Addr())
	cmd.Env = append(w.apiEnv(), "HOME="+t.TempDir(), "TZ=UTC",
		"ISSUER="+w.provider.URL, "AUDIENCE="+s.url.String(), "DB_PORT="+dbPort, "DB_NAME="+w.billing.Name)
	s.start(t, cmd, s.listens)
	w.proveTokensAreChecked(t, s)
	return s
}

var plainBinary = testbed.Shared(&harness.Suite, func(t testing.TB) string {
	dir := t.TempDir()
	build(t, ".", "bench", dir, "./plain")
	return filepath.Join(dir, "plain")
})

// startPlain serves the array of a tools/list result with mcp-go alone.
func (w *world) startPlain(t *testing.T, tools []byte) *server {
	dir := t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(dir, "tools.json"), tools, 0o600))
	s := w.newServer(t, "plain mcp-go", "http://"+testbed.FreeAddr(t)+"/mcp")
	s.quiet = true
	cmd := exec.Command(plainBinary(t), s.url.Host, "tools.json")
	cmd.Dir, cmd.Env = dir, []string{}
	s.start(t, cmd, s.listens)
	return s
}

func (w *world) apiEnv() []string {
	return []string{
		"API_URL=" + w.apiURL, "API_TOKEN=" + w.apiToken, "UPSTREAM_URL=" + w.apiURL + "/mcp",
		"LEDGER_URL=" + w.ledger.url, "SSL_CERT_FILE=" + w.ledger.authority,
	}
}

func (w *world) newServer(t *testing.T, name, endpoint string) *server {
	parsed, err := url.Parse(endpoint)
	harness.Must(t, err)
	return &server{
		name: name, url: parsed, tokens: w.tokens(t, endpoint), postgresPID: w.postgresPID,
		log: filepath.Join(t.TempDir(), "log"), quiet: w.logLevel != "info",
	}
}

func (s *server) start(t *testing.T, cmd *exec.Cmd, ready func() bool) {
	log, err := os.Create(s.log)
	harness.Must(t, err)
	defer log.Close()
	t.Cleanup(func() {
		if text, _ := os.ReadFile(s.log); t.Failed() {
			t.Logf("the end of the log of %s:\n%s", s.name, text[max(0, len(text)-3000):])
		}
	})
	cmd.Stdout, cmd.Stderr = log, log
	testbed.StartProcess(t, cmd).Await(t, s.name+" to be ready", ready)
	s.pid = cmd.Process.Pid
}

func (s *server) listens() bool {
	conn, err := net.Dial("tcp", s.url.Host)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (s *server) client(token string) harness.Client {
	return harness.Client{URL: s.url.String(), Token: token, Revision: revision}
}

// proveTokensAreChecked sends the good token first, so that a cache has it.
func (w *world) proveTokensAreChecked(t *testing.T, s *server) {
	s.client(s.tokens[0]).List().WantStatus(t, http.StatusOK)
	first, second := strings.Split(s.tokens[0], "."), strings.Split(s.tokens[1], ".")
	for flaw, token := range map[string]string{
		"no token":                    "",
		"another token's signature":   first[0] + "." + first[1] + "." + second[2],
		"a token for another service": w.provider.Token(t, "https://other.example.com/mcp", harness.Identity{Subject: "clerk-0", Scopes: []string{"billing:read"}}),
	} {
		if got := s.client(token).Call("billing_get_invoice", `{"id":1}`).Status; got != http.StatusUnauthorized {
			t.Fatalf("%s answered %s with status %d, want 401", s.name, flaw, got)
		}
	}
}

// build compiles the packages that are named from dir into the folder out.
func build(t testing.TB, dir, tag, out string, packages ...string) {
	cmd := exec.Command("go", append([]string{"build", "-C", dir, "-tags", tag, "-o", out}, packages...)...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}
