package operation_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

const (
	lease   = 10 * time.Second
	timeout = time.Minute
	window  = 10 * time.Minute
	keyTTL  = time.Hour
)

// site is the stores that a test's replicas share, under a fake clock.
type site struct {
	*testing.T
	chain  brittleChain
	claims brittleClaims

	mu      sync.Mutex
	notices []operation.NoticeKind
	log     bytes.Buffer
}

func onSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		s := &site{T: t}
		s.claims.Claims = operationtest.NewClaims()
		test(s)
	})
}

type brittleChain struct {
	operationtest.Chain
	down, losesAReply, erased atomic.Bool
}

func (c *brittleChain) Load(ctx context.Context, record *chain.Record, parts ...chain.Part) error {
	if c.erased.Load() {
		return nil
	}
	return c.Chain.Load(ctx, record, parts...)
}

func (c *brittleChain) Append(ctx context.Context, entry chain.Entry) (chain.Record, error) {
	if c.down.Load() {
		return chain.Record{}, errors.New("the chain is down")
	}
	record, err := c.Chain.Append(ctx, entry)
	if err == nil && record.Event == chain.Outcome && c.losesAReply.Swap(false) {
		return chain.Record{}, chain.ErrUncertain
	}
	return record, err
}

// brittleClaims can drop renewals, which makes every owner look paused.
type brittleClaims struct {
	*operationtest.Claims
	deaf atomic.Bool
}

func (c *brittleClaims) Renew(ctx context.Context, id string, lease time.Duration) error {
	if c.deaf.Load() {
		return nil
	}
	return c.Claims.Renew(ctx, id, lease)
}

func (s *site) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

type replica struct {
	*site
	journal *operation.Journal
}

// start takes a letter for each secret, and a way to settle, or nil.
func (s *site) start(letters string, settle operation.Settler) replica {
	var secrets keyring.Ring
	for _, letter := range letters {
		secrets = append(secrets, secret(s.T, letter))
	}
	r := replica{s, operation.NewJournal(operation.Options{
		Chain: &s.chain, Claims: &s.claims, Secrets: secrets, Lease: lease, Wait: 5 * time.Second, KeyTTL: keyTTL,
		Logger: slog.New(slog.NewTextHandler(s, nil)),
		Notify: func(n operation.Notice) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.notices = append(s.notices, n.Kind)
		},
	})}
	r.journal.Recover(settle, nil)
	s.Cleanup(r.stop)
	return r
}

func secret(t *testing.T, letter rune) keyring.Key {
	s, err := keyring.NewKey(strings.Repeat(string(letter), 32))
	must(t, err)
	return s
}

func (r replica) stop() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	r.journal.Close(ctx)
}

// call is a write of one thing.
type call struct {
	thing, key, lock, receipt string
	sealed                    bool
	// The tool reads tenant, if there is one. window is its own, if it is not zero.
	tenant, repeatOf string
	window           time.Duration
}

// answer has an error's code, or else "succeeded" or "deduplicated".
type answer struct{ kind, id, cause string }

// ends is an effect that takes its time, whatever its deadline.
func ends(status operation.Status, after time.Duration) operation.Effect {
	return func(context.Context, string) operation.Outcome {
		time.Sleep(after)
		if status == operation.Succeeded {
			return operation.Outcome{Status: status, Result: value.Object{}}
		}
		return operation.Outcome{Status: status, Err: tool.Errorf(tool.Rejected, "No.")}
	}
}

// tool locks the call's thing alone, and may be resent if the call is to be sealed.
func (c call) tool(t *testing.T) *catalog.Tool {
	schema, problems := args.Compile(nil, args.Added{}, value.DefaultLimits())
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	change := &catalog.Tool{
		Tool: tool.Tool{Name: "change"}, Args: schema, Timeout: timeout, Duplicates: catalog.Duplicates{Window: cmp.Or(c.window, window)},
		Effect: &catalog.Effect{Credential: &catalog.Credential{Service: &catalog.Service{}}}, Plan: catalog.Plan{Behaviour: "b", Resendable: c.sealed},
	}
	change.Effect.Service.Receipts = c.receipt
	if c.tenant != "" {
		change.Plan.Facts = catalog.Uses{{"caller", "claims", "tenant"}}
	}
	if c.lock != "" {
		change.Locks = []*expr.Template{expr.Plain(c.lock)}
	}
	return change
}

func (r replica) identify(c call) *operation.Attempt {
	a := r.journal.Begin(r.Context(), c.tool(r.T), operation.Command{Tool: "change", Key: c.key, RepeatOf: c.repeatOf, Input: engine.Input{
		Caller:    tool.Caller{Issuer: "issuer", Subject: "ann", Claims: []byte(`{"tenant":"` + c.tenant + `"}`)},
		Arguments: value.Object{{Name: "thing", Value: value.String(c.thing)}},
	}})
	must(r, a.Identify(r.Context()))
	return a
}

func (r replica) write(c call, effect operation.Effect) answer {
	a := r.identify(c)
	result, err := a.Run(r.Context(), func(ctx context.Context) (tool.Result, error) {
		earlier, err := a.LookUp(ctx)
		if earlier != nil {
			return a.Replay(ctx, earlier)
		}
		recordIntent := func(ctx context.Context) error { return a.RecordIntent(ctx, nil) }
		for _, step := range []func(context.Context) error{a.Wait, a.Claim, recordIntent} {
			if err == nil {
				err = step(ctx)
			}
		}
		if err != nil {
			return tool.Result{}, err
		}
		return a.RecordOutcome(a.Dispatch(ctx, effect))
	})
	if err != nil {
		e := tool.AsError(err)
		return answer{string(e.Code), e.OperationID, e.Error()}
	}
	var success struct {
		ID           string `json:"operation_id"`
		Deduplicated bool
	}
	if err := json.Unmarshal(result.JSON, &success); err != nil {
		return answer{cause: err.Error()}
	}
	return answer{kind: map[bool]string{false: "succeeded", true: "deduplicated"}[success.Deduplicated], id: success.ID}
}

// want makes a call whose effect would succeed, and fails unless it had one exactly when its answer says so.
func (r replica) want(c call, kind string) answer {
	r.Helper()
	ran := false
	got := r.write(c, func(ctx context.Context, id string) operation.Outcome {
		ran = true
		return ends(operation.Succeeded, 0)(ctx, id)
	})
	if got.kind != kind || ran != (kind == "succeeded") {
		r.Fatalf("%+v got %+v, and its effect ran: %t; want %s", c, got, ran, kind)
	}
	return got
}

// begin returns once the effect has started, with the operation's id and its answer to come.
func (r replica) begin(c call, effect operation.Effect) (string, <-chan answer) {
	id, answered := make(chan string), make(chan answer, 1)
	var writing sync.WaitGroup
	r.Cleanup(writing.Wait)
	writing.Go(func() {
		answered <- r.write(c, func(ctx context.Context, operationID string) operation.Outcome {
			id <- operationID
			return effect(ctx, operationID)
		})
	})
	return <-id, answered
}

func (r replica) resolve(id string, to operation.Status) {
	r.Helper()
	trail, err := operation.Trail(r.Context(), &r.chain, id)
	must(r, err)
	must(r, r.journal.Resolve(r.Context(), operation.Decision{OperationID: id, Status: to, Reason: "I looked.", Seen: trail[len(trail)-1].Record.Seq}))
}

func (s *site) wantTrail(id string, want ...operation.Status) {
	s.Helper()
	records, err := operation.Trail(s.Context(), &s.chain, id)
	must(s, err)
	var got []operation.Status
	for _, r := range records {
		got = append(got, operation.Status(r.Record.Status))
	}
	if !slices.Equal(got, want) {
		s.Fatalf("the operation was %v, want %v", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
