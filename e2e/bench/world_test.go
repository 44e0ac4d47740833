//go:build bench

package bench

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	customers    = 500
	invoicesEach = 20
)

// world is what every server shares.
type world struct {
	postgres         *testbed.PostgresServer
	billing          *harness.Database
	provider         *harness.Provider
	apiURL, apiToken string
	ledger           *ledger
	postgresPID      int
	// logLevel is that of the servers that it starts. Postern and Toolbox spell it alike.
	logLevel string
}

func (w *world) withoutLogs() *world {
	quiet := *w
	quiet.logLevel = "warn"
	return &quiet
}

func newWorld(t *testing.T) *world {
	w := &world{postgres: testbed.DurablePostgres(t), provider: harness.StartProvider(t), apiToken: rand.Text(), logLevel: "info"}
	var rows strings.Builder
	bodies := map[string][]byte{}
	for id := 1; id <= customers*invoicesEach; id++ {
		i := invoiceNumber(id)
		fmt.Fprintf(&rows, "%d,%d,%s,%s,%d,%s\n", i.ID, i.CustomerID, i.Customer, i.Status, i.TotalCents, i.IssuedAt)
		body, err := json.Marshal(i)
		harness.Must(t, err)
		bodies[fmt.Sprint("/invoices/", id)] = body
	}
	w.billing = harness.NewDatabaseOn(t, w.postgres,
		testdata(t, "schema.sql")+"COPY invoices FROM STDIN (FORMAT csv);\n"+rows.String()+"\\.\nVACUUM ANALYZE invoices;")
	w.billing.Want(t, "SELECT current_setting('fsync'), current_setting('synchronous_commit')", "on|on")
	_, err := fmt.Sscan(w.billing.Query(t, "SELECT pg_read_file('postmaster.pid')"), &w.postgresPID)
	harness.Must(t, err)
	w.startAPI(t, bodies)
	w.ledger = startLedger(t, w.apiToken)
	return w
}

func (w *world) startAPI(t *testing.T, bodies map[string][]byte) {
	api := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+w.apiToken {
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		reply.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/mcp" {
			serveUpstream(reply, r, bodies)
			return
		}
		_, _ = reply.Write(bodies[r.URL.Path]) // The caller checks what arrives.
	}))
	t.Cleanup(api.Close)
	w.apiURL = api.URL
}

// tokens returns a token for each caller.
func (w *world) tokens(t *testing.T, audience string) []string {
	tokens := make([]string, callers)
	for i := range tokens {
		tokens[i] = w.provider.Token(t, audience, harness.Identity{
			Subject: fmt.Sprint("clerk-", i),
			Scopes:  []string{"billing:read", "billing:record_payment", "billing:credit_customer", "archive:read", "registry:read", "ledger:record_payment"},
			Groups:  []string{"clerks"},
		})
	}
	return tokens
}

func (w *world) describe(t *testing.T) string {
	postgres, _, _ := strings.Cut(w.billing.Query(t, "SHOW server_version"), " ")
	return fmt.Sprintf("%d cores (%s), %s, PostgreSQL %s. %d callers; rounds: %d of %g s",
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), runtime.Version(), postgres, callers, *rounds, *seconds)
}

type invoice struct {
	ID         int    `json:"id"`
	CustomerID int    `json:"customer_id"`
	Customer   string `json:"customer"`
	Status     string `json:"status"`
	TotalCents int    `json:"total_cents"`
	IssuedAt   string `json:"issued_at"`
}

func invoiceNumber(id int) invoice {
	customer := (id-1)/invoicesEach + 1
	return invoice{
		ID:         id,
		CustomerID: customer,
		Customer:   fmt.Sprintf("Trading Company %d Ltd", customer),
		Status:     []string{"open", "paid", "overdue"}[id%3],
		TotalCents: 1000 + id*37,
		IssuedAt:   time.Date(2025, 1, 1, id, 0, 0, 0, time.UTC).Format(time.RFC3339),
	}
}

func testdata(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	harness.Must(t, err)
	return string(text)
}
