package writeserver

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// The operations in testdata/v1.
const (
	storedPayment   = "op_6kejbeibxkyya3qowt6ccb4l63"
	storedRefund    = "op_r32jfzkvjivbl4habyxcd5js4w"
	storedRepeat    = "op_5e2n7vhiw7rzchjviobfds6uon"
	storedUnknown   = "op_3xofqxwecey6zpby7kjuba3afg"
	storedShipment  = "op_mkcbep746jixhqjeylclv6mxzg"
	storedDeadClaim = "op_6w7oy2cypbceascf3ijgtbsvcl"
)

func TestVersion1StillOpens(t *testing.T) {
	var effects atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			effects.Add(1)
		} else if r.URL.RequestURI() != "/shipped?card=4242-4242&by=ann%40example.com" {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer api.Close()
	redisServer := testbed.Redis(t)
	dir, signer := deployment(t, "v1", api.URL, redisServer.URL())
	client := restoreRedis(t, "v1", redisServer.Addr())
	s := openDeployment(t, dir, "")

	for _, c := range []struct{ why, tool, arguments, want, op string }{
		{"a retry replays", "shop_pay", `{"cents":12.50,"card":"4242-4242","order":"paid","idempotency_key":"first"}`, "deduplicated", storedPayment},
		{"a replay's key is bound", "shop_refund", `{"order":"paid","idempotency_key":"twin"}`, "deduplicated", storedRepeat},
		{"a key conflicts", "shop_pay", `{"order":"other","idempotency_key":"first"}`, "key_conflict", storedPayment},
		{"a fingerprint is known", "shop_pay", `{"order":"paid","cents":12.5,"card":"4242-4242"}`, "duplicate_suspected", storedPayment},
		{"a likeness is known", "shop_refund", `{"order":"paid","cents":1}`, "duplicate_suspected", storedRepeat},
		{"a repeat is known", "shop_refund", `{"order":"paid","repeat_of":"` + storedRefund + `"}`, "deduplicated", storedRepeat},
		{"an unknown is not sent again", "shop_pay", `{"order":"stuck","cents":100}`, "outcome_unknown", storedUnknown},
		{"an unknown holds its lock", "shop_pay", `{"order":"stuck","cents":1}`, "busy", ""},
		{"a live claim holds its lock", "shop_pay", `{"order":"claimed","cents":1}`, "busy", ""},
	} {
		if got := callAsAnn(t, s, c.tool, c.arguments); got.kind() != c.want || got.Op != c.op {
			t.Errorf("%s: got %s %s, want %s %s", c.why, got.kind(), got.Op, c.want, c.op)
		}
	}
	for id, want := range map[string]string{storedShipment: "succeeded", storedDeadClaim: "not_executed", storedUnknown: "unknown"} {
		testbed.Eventually(t, id+" to be "+want, func() bool {
			report, _ := s.journal.Get(t.Context(), unproved(ann()), id)
			return string(report.Status) == want
		})
	}
	testbed.Eventually(t, "the expired claim to go", func() bool {
		left, err := client.Exists(t.Context(), "{postern}:1:claim:"+storedDeadClaim).Result()
		return left == 0 && err == nil
	})
	// The chain has this result only masked.
	if report, err := reportByKey(t.Context(), s, ann(), "first"); !strings.Contains(string(report.Result), "4242-4242") {
		t.Errorf("got the result %s, %v; want the sealed reply", report.Result, err)
	}

	if got := callAsAnn(t, s, "shop_pay", `{"order":"abandoned","after":"twin"}`); got.kind() != "succeeded" || effects.Load() != 1 {
		t.Errorf("a new write got %s after %d effects, want it to be the first", got.kind(), effects.Load())
	}
	wantVerified(t, s, "v1", signer)
}

func wantVerified(t *testing.T, s *Server, fixture string, signer ed25519.PublicKey) {
	t.Helper()
	storedSigner, err := audit.ParsePublicKey([]byte(stored(t, fixture, "audit.pub")))
	must(t, err)
	_, err = s.stores.chain.Verify(t.Context(), audit.VerifyOptions{Keys: []ed25519.PublicKey{storedSigner, signer}})
	must(t, err)
}

func stored(t *testing.T, fixture, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", fixture, name))
	must(t, err)
	return string(text)
}

// deployment returns a folder with a fixture's catalog, secret and chain, and a new signing key.
func deployment(t *testing.T, fixture, apiURL, redisURL string) (dir string, signer ed25519.PublicKey) {
	private, public, err := audit.GenerateKey()
	must(t, err)
	dir = t.TempDir()
	for name, text := range map[string]string{
		"postern.yaml": stored(t, fixture, "postern.yaml"), "secret": stored(t, fixture, "secret"),
		"audit.pem": string(private), "audit.pub": string(public), "api.url": apiURL, "redis.url": redisURL,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	runSQL(t, filepath.Join(dir, "audit.db"), stored(t, fixture, "chain.sql"))
	signer, err = audit.ParsePublicKey(public)
	must(t, err)
	return dir, signer
}

func runSQL(t *testing.T, path, script string) {
	db, err := sql.Open("sqlite", path)
	must(t, err)
	_, err = db.ExecContext(t.Context(), script)
	must(t, errors.Join(err, db.Close()))
}

// restoreRedis runs redis.txt, where each line is a command of quoted words.
func restoreRedis(t *testing.T, fixture, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr})
	t.Cleanup(func() { _ = client.Close() })
	for line := range strings.Lines(stored(t, fixture, "redis.txt")) {
		var command []any
		for words := strings.NewReader(strings.TrimSpace(line)); words.Len() > 0; {
			var word string
			_, err := fmt.Fscanf(words, "%q", &word)
			must(t, err)
			command = append(command, word)
		}
		must(t, client.Do(t.Context(), command...).Err())
	}
	return client
}

type noIssuer struct{}

func (noIssuer) RoundTrip(*http.Request) (*http.Response, error) { return nil, io.EOF }

func openDeployment(t *testing.T, dir, overrides string) *Server {
	s, err := New(t.Context(), Options{
		Catalog: filepath.Join(dir, "postern.yaml"), Overrides: []byte(overrides), IssuerClient: &http.Client{Transport: noIssuer{}},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func ann() tool.Caller {
	return tool.Caller{Issuer: "https://login.example.com", Subject: "ann", Email: "ann@example.com", Scopes: []string{"shop:pay", "shop:ship"}}
}

func callAsAnn(t *testing.T, s *Server, name, raw string) *simAnswer {
	t.Helper()
	call := tool.Call{Tool: name, Caller: ann()}
	arguments, err := s.current().executor.tools[name].Args.Parse([]byte(raw), &call)
	must(t, err)
	return answerOf(s.current().write(t.Context(), s.current().executor.tools[name], call, arguments))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unproved(caller tool.Caller) operation.Viewer {
	return operation.Viewer{Caller: caller, Proof: func(string) value.Object { return nil }}
}

func reportByKey(ctx context.Context, s *Server, caller tool.Caller, key string) (operation.Report, error) {
	id, _, err := s.journal.Find(ctx, unproved(caller), key, slices.Values(s.current().catalog.WriteTools()))
	if err != nil {
		return operation.Report{}, err
	}
	return s.journal.Get(ctx, unproved(caller), id)
}
