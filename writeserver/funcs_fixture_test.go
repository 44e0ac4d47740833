package writeserver_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver"
)

// workshop is both servers, with tools that run whatever function the test gives them.
type workshop struct {
	*site
	db             *sql.DB
	server         *writeserver.Server
	reader, writer *rig.Client
	onSQL          func(tool.DB) (any, error)
	onHTTP         func(tool.API) (any, error)

	mu       sync.Mutex
	requests []string
}

type echoed struct {
	Amount json.Number `json:"amount"`
	Line   struct {
		Cents int64 `json:"cents"`
	} `json:"line"`
	Count *int64 `json:"count"`
	Email string `json:"email"`
}

func newWorkshop(t *testing.T) *workshop {
	t.Helper()
	w := &workshop{}
	api := httptest.NewServer(w)
	t.Cleanup(api.Close)
	catalog, err := os.ReadFile("testdata/funcs.yaml")
	must(t, err)
	w.site = newSite(t, strings.Replace(string(catalog), "API_URL", api.URL, 1))
	w.db = w.SQLite(t, "bank.db", `CREATE TABLE payments (cents INTEGER CHECK (cents > 0), scan BLOB)`)

	options := w.options()
	options.Funcs = map[string]tool.Func{
		"sql":  tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (any, error) { return w.onSQL(db) }),
		"http": tool.HTTPFunc(func(_ context.Context, api tool.API, _ struct{}) (any, error) { return w.onHTTP(api) }),
		"echo": tool.SQLFunc(func(_ context.Context, _ tool.DB, in echoed) (echoed, error) { return in, nil }),
		"preview": tool.SQLFunc(func(_ context.Context, db tool.DB, _ struct{}) (row map[string]int, err error) {
			err = db.Query(&row, "SELECT count(*) AS payments FROM payments", nil)
			return row, err
		}),
	}
	w.server, err = writeserver.New(t.Context(), options)
	must(t, err)
	t.Cleanup(func() { _ = w.server.Close() })
	read, err := readserver.New(t.Context(), readserver.Options{Catalog: w.Catalog, Overrides: options.Overrides, Funcs: options.Funcs, Logger: w.Logger})
	must(t, err)
	t.Cleanup(func() { _ = read.Close() })
	w.writer = w.client(t, w.server, login.Grant{Subject: "clerk"})
	w.reader = w.Client(t, read.Handler(), login.Grant{Subject: "clerk", Email: "clerk@example.com", EmailVerified: true, Audience: rig.ReadURL, Scopes: []string{"bank:read", "api:read"}})
	return w
}

// ServeHTTP is the API. It answers with the status that ends the path, and echoes the credential.
func (w *workshop) ServeHTTP(reply http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.mu.Lock()
	w.requests = append(w.requests, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", r.Header.Get("Authorization"), r.Method, r.RequestURI, body)))
	w.mu.Unlock()
	status, err := strconv.Atoi(path.Base(r.URL.Path))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	reply.Header().Set("Echo-Key", r.Header.Get("Idempotency-Key"))
	reply.WriteHeader(status)
	_, _ = io.WriteString(reply, r.Header.Get("Authorization"))
}

func (w *workshop) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.requests, want) {
		t.Fatalf("the API got %q, want %q", w.requests, want)
	}
	w.requests = nil
}

func (w *workshop) wantPayments(t *testing.T, where string, want int) {
	t.Helper()
	(&bank{db: w.db}).wantPayments(t, where, want)
}

func (w *workshop) wantStatus(t *testing.T, answer rig.Answer, want string) {
	t.Helper()
	id := answer.Get("operation_id") + answer.Get("error.operation_id")
	w.writer.Call(t.Context(), "postern_get_operation", fmt.Sprintf(`{"operation_id":%q}`, id)).Want(t, "status", want)
}

func insertPayment(db tool.DB, cents int64) error {
	_, err := db.Exec("INSERT INTO payments (cents) VALUES (:cents)", map[string]any{"cents": cents})
	return err
}
