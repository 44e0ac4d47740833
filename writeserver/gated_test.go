package writeserver_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

// gated is both servers in front of a shop whose refunds table never deduplicates.
type gated struct {
	*site
	db     *sql.DB
	read   *readserver.Server
	server *writeserver.Server
	agent  *rig.Client
	// proof is the agent's, of the first customer.
	proof string
}

func newGated(t *testing.T) *gated {
	t.Helper()
	catalog, err := os.ReadFile("testdata/gated.yaml")
	must(t, err)
	g := &gated{site: newSite(t, string(catalog))}
	g.WriteFile(t, "proof_key", strings.Repeat("k", 32))
	g.db = g.SQLite(t, "shop.db", `
		CREATE TABLE customers (id, email, zip, code);
		INSERT INTO customers VALUES (1, 'one', 'a', '123456'), (2, 'two', 'b', NULL), (3, 'twins', 'c', NULL), (4, 'twins', 'c', NULL), (5, 'no zip', NULL, NULL);
		CREATE TABLE payments (id, customer, cents, state);
		INSERT INTO payments VALUES (1, 1, 100, 'paid'), (2, 1, 2000, 'paid'), (3, 1, 9000, 'paid'), (4, 2, 100, 'paid');
		CREATE TABLE refunds (customer, cents CHECK (cents != 13));`)
	options := g.options()
	g.read, err = readserver.New(t.Context(), readserver.Options{Catalog: g.Catalog, Overrides: options.Overrides, Logger: g.Logger})
	must(t, err)
	t.Cleanup(func() { _ = g.read.Close() })
	g.server = g.start(t)
	g.agent = g.client(t, g.server, login.Grant{Subject: "agent"})
	g.proof = g.verify(t, "agent", "one").Get("proof")
	return g
}

func (g *gated) reader(t *testing.T, grant login.Grant) *rig.Client {
	grant.Audience, grant.Scopes = rig.ReadURL, []string{"shop:read"}
	return g.Client(t, g.read.Handler(), grant)
}

func (g *gated) verify(t *testing.T, subject, email string) rig.Answer {
	return g.reader(t, login.Grant{Subject: subject}).Call(t.Context(), "shop_verify", fmt.Sprintf(`{"email":%q}`, email))
}

// call sends the agent's proof with the given members of an object.
func (g *gated) call(t *testing.T, tool, members string, a ...any) rig.Answer {
	return g.agent.Call(t.Context(), tool, fmt.Sprintf(`{"proof":%q,%s}`, g.proof, fmt.Sprintf(members, a...)))
}

func (g *gated) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := g.db.ExecContext(t.Context(), statement)
	must(t, err)
}

func (g *gated) wantRefunds(t *testing.T, want int) {
	t.Helper()
	var got int
	must(t, g.db.QueryRowContext(t.Context(), "SELECT count(*) FROM refunds").Scan(&got))
	if got != want {
		t.Fatalf("the database has %d refunds, want %d", got, want)
	}
}
