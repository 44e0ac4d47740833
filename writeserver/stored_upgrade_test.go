package writeserver

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// storedSecrets has the overrides under which a fixture is opened.
var storedSecrets = map[string]string{
	"under its secret":   "",
	"under a new secret": `write: {secret: "another secret, and long enough to be one", previous_secrets: [{file: secret}]}`,
}

// Each fixture is what one version's server left of the same calls, by a token with the groups a, b and c:
//
//	shared, posted, billed, refunded    successes, each under its order as a key
//	lost-…                              unknown writes
//	hung                                a write that was running when the server died
//	waiting, approved, closed           two requests for approval, and a confirmation
//	credits                             of Ann's 100, 60 spent, 13 given back and 40 unknown; all of Bob's 100
func TestWhatAServerLeftKeepsItsForce(t *testing.T) {
	for _, fixture := range []string{"v1/upgrade", "v2"} {
		for name, overrides := range storedSecrets {
			t.Run(fixture+" "+name, func(t *testing.T) {
				t.Parallel()
				r := restore(t, fixture)
				r.open(overrides)
				r.want("ann", "api_share", `{"order":"hung"}`, "in_progress")
				r.wantUnknownsToBlock()
				r.want("ann", "shop_credit", `{"cents":1}`, "over_budget")
				r.wantPermitsToCountOnce()
				r.wantToSettle()

				r.edit("default: 100", "default: 200", " for ${caller.email}", "", "args.cents*1", "args.cents  *  1")
				r.open(overrides)
				r.wantUnknownsToBlock()
				r.wantKeysToReplay()
				// Bob has made no call since the sum was written the old way.
				r.want("bob", "shop_credit", `{"cents":1}`, "over_budget")
				r.want("ann", "shop_credit", `{"cents":41}`, "over_budget")
				r.want("ann", "shop_credit", `{"cents":40}`, "succeeded")
				r.want("ann", "shop_credit", `{"cents":1}`, "over_budget")

				if want := []string{"/approved", "/waiting", "/closed", `/lost-send {"by":"ann@example.com"}`}; !slices.Equal(r.effects(), want) {
					t.Errorf("the API had the effects %q, want %q", r.effects(), want)
				}
				wantVerified(t, r.server, fixture, r.signer)
			})
		}
	}
}

// An unknown write that settles during the first sweep leaves a record of format 2, which must not pass for the sweep's end.
func TestNoWriteRunsUntilEveryUnknownOfFormat1IsCarriedOver(t *testing.T) {
	r := restore(t, "v1/upgrade")
	runSQL(t, filepath.Join(r.dir, "audit.db"), `CREATE TRIGGER fault BEFORE INSERT ON postern_audit
		WHEN NEW.tool = 'api_post' AND NEW.status = 'unknown' BEGIN SELECT RAISE(ABORT, 'the planted fault'); END`)
	r.open("")
	r.awaitStatus("ship", operation.Succeeded)
	testbed.Eventually(t, "a refusal that names the fault", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := r.write(ctx, r.person("ann"), "api_pay", `{"order":"new"}`)
		if err == nil {
			t.Fatal("the write ran")
		}
		return strings.Contains(err.Error(), "the planted fault")
	})
}

// restored is a fixture's deployment, with an empty Redis.
type restored struct {
	t            *testing.T
	fixture, dir string
	redis        string
	signer       ed25519.PublicKey
	server       *Server

	mu    sync.Mutex
	posts []string
}

func restore(t *testing.T, fixture string) *restored {
	r := &restored{t: t, fixture: fixture, redis: miniredis.RunT(t).Addr()}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		switch path := request.URL.RequestURI(); {
		case path == "/orders", path == "/verified", path == "/shipped/lost-ship?card=4242":
			fmt.Fprint(w, `{"state":"open"}`)
		case request.Method == http.MethodPost:
			r.posts = append(r.posts, strings.TrimSpace(path+" "+string(body)))
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(api.Close)
	r.dir, r.signer = deployment(t, fixture, api.URL, "redis://"+r.redis)
	receipts, err := ReceiptsDDL("sqlite", "postern_receipts")
	must(t, err)
	runSQL(t, filepath.Join(r.dir, "shop.db"), "CREATE TABLE credits (cents);"+receipts+`;
		CREATE TRIGGER never_void BEFORE INSERT ON postern_receipts WHEN NEW.voided BEGIN SELECT RAISE(ABORT, 'not yet'); END`)
	return r
}

func (r *restored) effects() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.posts)
}

// open starts a server in the place of the one before.
func (r *restored) open(overrides string) {
	if r.server != nil {
		must(r.t, r.server.Close())
	}
	r.server = openDeployment(r.t, r.dir, overrides)
}

func (r *restored) edit(oldAndNew ...string) {
	text := stored(r.t, r.fixture, "postern.yaml")
	for edit := range slices.Chunk(oldAndNew, 2) {
		if !strings.Contains(text, edit[0]) {
			r.t.Fatalf("the catalog lacks %q", edit[0])
		}
		text = strings.ReplaceAll(text, edit[0], edit[1])
	}
	must(r.t, os.WriteFile(filepath.Join(r.dir, "postern.yaml"), []byte(text), 0o600))
}

// person has their groups in another order than the fixture's token had.
func (r *restored) person(name string) tool.Caller {
	issuer, err := r.server.current().catalog.Auth.Issuers[0].URL.Resolve()
	must(r.t, err)
	return tool.Caller{
		Issuer: issuer, Subject: name, Email: name + "@example.com",
		Scopes: []string{"write"}, Groups: []string{"c", "a", "b"}, Claims: []byte(`{"tenant":"north"}`),
	}
}

func (r *restored) write(ctx context.Context, who tool.Caller, name, raw string) (tool.Result, error) {
	g, call := r.server.current(), tool.Call{Tool: name, Caller: who}
	arguments, err := g.executor.tools[name].Args.Parse([]byte(raw), &call)
	must(r.t, err)
	return g.write(ctx, g.executor.tools[name], call, arguments)
}

func (r *restored) want(person, name, raw, want string) {
	r.t.Helper()
	r.wantAs(r.person(person), name, raw, want)
}

func (r *restored) wantAs(who tool.Caller, name, raw, want string) {
	r.t.Helper()
	result, err := r.write(r.t.Context(), who, name, raw)
	if got := answerOf(result, err).kind(); got != want {
		r.t.Errorf("%s %.80s: got %s, want %s: %v", name, raw, got, want, err)
	}
}

// proved adds a new proof for a customer to the members of an object.
func (r *restored) proved(customer int, members string) string {
	result, err := r.write(r.t.Context(), r.person("ann"), "api_verify", fmt.Sprintf(`{"order":"verified","cents":%d}`, customer))
	must(r.t, err)
	var verified struct {
		Result struct {
			Proof string `json:"proof"`
		} `json:"result"`
	}
	must(r.t, json.Unmarshal(result.JSON, &verified))
	return fmt.Sprintf(`{"proof":%q,%s}`, verified.Result.Proof, members)
}

func (r *restored) wantUnknownsToBlock() {
	r.t.Helper()
	r.want("ann", "api_share", `{"order":"lost-share","card":"4242"}`, "outcome_unknown")
	r.want("ann", "api_post", `{"order":"lost-post"}`, "outcome_unknown")
	r.want("ann", "api_refund", r.proved(1, `"order":"lost-refund"`), "outcome_unknown")
	r.want("ann", "api_pay", `{"order":"lost-Pay"}`, "outcome_unknown")
	r.want("bob", "api_pay", `{"order":"lost-Pay"}`, "busy")
}

func (r *restored) wantKeysToReplay() {
	r.t.Helper()
	otherTenant := r.person("ann")
	otherTenant.Claims = []byte(`{"tenant":"south"}`)
	r.wantAs(otherTenant, "api_bill", `{"order":"billed","cents":100,"idempotency_key":"billed"}`, "key_conflict")
	r.want("ann", "api_bill", `{"order":"billed","idempotency_key":"billed"}`, "deduplicated")
	r.want("ann", "api_refund", r.proved(2, `"order":"refunded","cents":100,"idempotency_key":"refunded"`), "key_conflict")
	r.want("ann", "api_refund", r.proved(1, `"order":"refunded","idempotency_key":"refunded"`), "deduplicated")
	r.want("ann", "api_share", `{"order":"shared","cents":100,"card":"1111","idempotency_key":"shared"}`, "key_conflict")
	r.want("ann", "api_share", `{"order":"shared","cents":100,"card":"4242","idempotency_key":"shared"}`, "deduplicated")
	r.want("ann", "api_post", `{"order":"posted","cents":100,"idempotency_key":"posted"}`, "deduplicated")
}

func (r *restored) wantPermitsToCountOnce() {
	r.t.Helper()
	queue, boss := r.server.current().approvals, r.person("boss")
	boss.Groups = []string{"finance"}
	waiting, err := queue.Waiting(r.t.Context(), boss)
	if err != nil || len(waiting) != 1 || waiting[0].Summary != "Grant waiting." {
		r.t.Fatalf("the queue is %+v, %v", waiting, err)
	}
	must(r.t, queue.Decide(r.t.Context(), waiting[0].ID, boss, true, ""))
	for _, arguments := range []string{`{"order":"approved"}`, `{"order":"waiting"}`} {
		r.want("ann", "api_grant", arguments, "succeeded")
		r.want("ann", "api_grant", arguments, "approval_required")
	}
	confirmed := fmt.Sprintf(`{"order":"closed","confirmation":%q}`, strings.TrimSpace(stored(r.t, r.fixture, "confirmation.txt")))
	r.want("ann", "api_close", confirmed, "succeeded")
	r.want("ann", "api_close", confirmed, "confirmation_required")
}

func (r *restored) wantToSettle() {
	r.t.Helper()
	r.awaitStatus("ship", operation.Succeeded)
	runSQL(r.t, filepath.Join(r.dir, "shop.db"), "PRAGMA busy_timeout = 60000; DROP TRIGGER never_void")
	r.awaitStatus("credit", operation.Failed)

	// A resend waits for the first request's deadline, which is 50 years off. This recovery does not.
	s := r.server
	impatient := newJournal(s.section, s.stores, s.secrets, s.tool, slog.New(slog.DiscardHandler))
	defer impatient.Close(r.t.Context())
	impatient.Recover(func(ctx context.Context, u operation.Unsettled) operation.Settlement {
		u.Resend = func(ctx context.Context, _ *catalog.Tool, _, _ time.Duration, effect operation.Effect) operation.Outcome {
			return effect(ctx, u.ID)
		}
		return s.settle(ctx, u)
	}, s.lend)
	r.awaitStatus("send", operation.Succeeded)
}

func (r *restored) awaitStatus(key string, want operation.Status) {
	r.t.Helper()
	testbed.Eventually(r.t, fmt.Sprint(key, " to be ", want), func() bool {
		report, _ := reportByKey(r.t.Context(), r.server, r.person("ann"), key)
		return report.Status == want
	})
}
