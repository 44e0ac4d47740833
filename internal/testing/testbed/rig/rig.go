// Package rig gives a test what it needs to run a server in its own process: a
// folder with a catalog and keys, an issuer, the logs, and a client.
package rig

import (
	"database/sql"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the driver of SQLite

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// The servers' public URLs. Nothing listens there: a Client calls the handler.
const (
	ReadURL  = "http://localhost/read/mcp"
	WriteURL = "http://localhost/write/mcp"
)

// Rig is one catalog's surroundings.
type Rig struct {
	Dir string
	// Catalog is the path of the catalog.
	Catalog string
	// PublicKey verifies the chain, in PEM.
	PublicKey []byte
	IssuerURL string
	Logger    *slog.Logger

	issuer *login.Server
	logs   testbed.Buffer
}

// New writes the catalog, with keys beside it.
func New(t testing.TB, catalog string) *Rig {
	t.Helper()
	r := &Rig{Dir: t.TempDir()}
	r.Logger = slog.New(slog.NewJSONHandler(&r.logs, &slog.HandlerOptions{Level: slog.LevelDebug}))
	r.Catalog = r.WriteFile(t, "postern.yaml", catalog)

	private, public, err := audit.GenerateKey()
	must(t, err)
	r.PublicKey = public
	r.WriteFile(t, "audit.pem", string(private))
	r.WriteFile(t, "secret", strings.Repeat("s", 32)+"\n")

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { r.issuer.ServeHTTP(w, req) }))
	t.Cleanup(server.Close)
	r.IssuerURL = server.URL
	r.issuer, err = login.New(login.Options{URL: server.URL})
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's log:\n%s", r.Logs())
		}
	})
	return r
}

// ReadSections is YAML that gives the catalog what a read server needs.
func (r *Rig) ReadSections() []byte {
	return fmt.Appendf(nil, "auth: {issuers: [{url: %q}]}\nread: {url: %q, rate_limit: {per_second: 100000}}\n", r.IssuerURL, ReadURL)
}

// WriteSections is YAML that gives the catalog what a write server needs.
func (r *Rig) WriteSections(redisURL, auditStore string) []byte {
	return fmt.Appendf(nil, `auth: {issuers: [{url: %q}]}
write:
  url: %q
  rate_limit: {per_second: 100000}
  redis: %q
  secret: {file: secret}
  audit: {store: %q, signing_key: {file: audit.pem}}
`, r.IssuerURL, WriteURL, redisURL, auditStore)
}

// WriteFile writes a file in the rig's folder, and returns its path.
func (r *Rig) WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(r.Dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// SQLite creates a database in the rig's folder, and runs the script on it.
func (r *Rig) SQLite(t testing.TB, name, script string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", "file:"+filepath.Join(r.Dir, name)+"?_pragma=busy_timeout(60000)&_pragma=journal_mode(WAL)")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	_, err = db.ExecContext(t.Context(), script)
	must(t, err)
	return db
}

// Logs returns all that was logged so far.
func (r *Rig) Logs() string { return r.logs.String() }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
