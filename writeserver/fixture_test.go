package writeserver_test

import (
	"bytes"
	"crypto/ed25519"
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/writeserver"
)

// site is a catalog with its Redis and its chain, on which a test starts replicas.
type site struct {
	*rig.Rig
	redis *miniredis.Miniredis
}

func newSite(t *testing.T, catalog string) *site {
	t.Helper()
	return &site{Rig: rig.New(t, catalog), redis: miniredis.RunT(t)}
}

func (s *site) options() writeserver.Options {
	return writeserver.Options{Catalog: s.Catalog, Overrides: s.WriteSections("redis://"+s.redis.Addr(), "sqlite:audit.db"), Logger: s.Logger}
}

func (s *site) start(t *testing.T) *writeserver.Server {
	t.Helper()
	server, err := writeserver.New(t.Context(), s.options())
	must(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// client signs in with every write scope of the catalog, unless the grant names some.
func (s *site) client(t *testing.T, server *writeserver.Server, grant login.Grant) *rig.Client {
	t.Helper()
	if grant.Audience = rig.WriteURL; grant.Scopes == nil {
		c, err := catalog.Load(catalog.Source{File: s.Catalog, Overrides: s.WriteSections("redis://unused", "sqlite:unused")})
		must(t, err)
		for _, tool := range c.WriteTools() {
			grant.Scopes = append(grant.Scopes, tool.Scope)
		}
	}
	return s.Client(t, server.Handler(), grant)
}

// chain verifies the chain, and returns its records and its export.
func (s *site) chain(t *testing.T) ([]audit.Record, string) {
	t.Helper()
	chain, err := audit.Open(t.Context(), audit.Options{Store: "sqlite:" + filepath.Join(s.Dir, "audit.db")})
	must(t, err)
	defer chain.Close()
	key, err := audit.ParsePublicKey(s.PublicKey)
	must(t, err)
	_, err = chain.Verify(t.Context(), audit.VerifyOptions{Keys: []ed25519.PublicKey{key}})
	must(t, err)
	var records []audit.Record
	for record, err := range chain.Search(t.Context(), audit.Filter{OldestFirst: true}) {
		must(t, err)
		records = append(records, record)
	}
	var export bytes.Buffer
	must(t, chain.Export(t.Context(), &export))
	return records, export.String()
}

// bank is a site whose payments table never deduplicates.
type bank struct {
	*site
	db     *sql.DB
	server *writeserver.Server
	clerk  *rig.Client
}

// newBank takes YAML for the catalog's `write` section.
func newBank(t *testing.T, write string) *bank {
	t.Helper()
	services, err := os.ReadFile("testdata/bank.yaml")
	must(t, err)
	b := &bank{site: newSite(t, "write: {"+write+"}\n"+string(services))}
	b.db = b.SQLite(t, "bank.db", `CREATE TABLE payments (
		id INTEGER PRIMARY KEY, op TEXT, cents CONSTRAINT positive CHECK (cents > 0), memo TEXT, tenant TEXT,
		parent REFERENCES payments DEFERRABLE INITIALLY DEFERRED)`)
	b.server = b.start(t)
	b.clerk = b.client(t, b.server, login.Grant{Subject: "clerk-1"})
	return b
}

func (b *bank) wantPayments(t *testing.T, where string, want int) {
	t.Helper()
	var got int
	must(t, b.db.QueryRowContext(t.Context(), "SELECT count(*) FROM payments WHERE "+where).Scan(&got))
	if got != want {
		t.Fatalf("the database has %d payments where %s, want %d", got, where, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
