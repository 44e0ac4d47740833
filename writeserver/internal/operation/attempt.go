package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	policy "github.com/postern-mcp/postern/internal/engine/gate"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

// Attempt is one Command on its way down the write path. It is for one goroutine.
type Attempt struct {
	Tool *catalog.Tool
	// Command gains its preview on the way.
	Command Command

	journal *Journal
	// span keeps in the call's trace what is done without its context.
	span    trace.Span
	arrived time.Time
	// keys and after have a digest for each secret, or none.
	keys, after []string
	// about is as much of the tool's as has a value. aboutErr refuses the call unless that is all.
	about    value.Object
	aboutErr error

	// These are set by Identify.
	ids identities
	// format1 is nil once the journal is past that format.
	format1 identities
	// locks are digests under the current secret, and lockMarks find any holder of them.
	locks, lockMarks []string

	// quoted is the sensitive values of replies, which the errors so far may hold.
	quoted []value.Value
	// token is set once the tool's own rate limit has let the call through.
	token *Token
	// overdue is the answer of a call that has no time left for another try at its gates.
	overdue *tool.Error
	// refusalRecorded is set by RefuseSpending.
	refusalRecorded bool
	// seen is what the last look-up found, in view.
	seen history
	view chain.View
	// nextID is for the claim that follows it.
	nextID string
	// doneBefore numbers the newest success with these arguments when the call first looked.
	doneBefore *int64

	// These are set from the claim on.
	claim Claim
	// endClaim is nil unless the claim is this goroutine's to give up.
	endClaim  func()
	operation *Operation
	deadline  time.Time
}

// Begin starts an attempt. Until Identify it can only be refused.
func (j *Journal) Begin(ctx context.Context, t *catalog.Tool, cmd Command) *Attempt {
	a := &Attempt{
		Tool: t, Command: cmd, journal: j, span: trace.SpanFromContext(ctx), arrived: j.now(),
		keys: keyDigests(j.secrets, cmd.Caller, cmd.Key), after: keyDigests(j.secrets, cmd.Caller, cmd.After),
	}
	a.about, a.aboutErr = policy.AboutOf(ctx, t, cmd.Input)
	return a
}

// Identify works out what makes the call the same as another, and what it locks.
func (a *Attempt) Identify(ctx context.Context) error {
	written, err := locksOf(ctx, a.Tool, a.Command.Input)
	if err = cmp.Or(a.aboutErr, err); err != nil {
		return err
	}
	secrets := a.journal.secrets
	a.ids = identify(a.Tool, a.Command, a.about, secrets)
	if !a.journal.pastFormat1.Load() {
		a.format1 = a.identifyInFormat1()
	}
	for _, lock := range written {
		var digests []string
		for _, name := range distinct([]string{lock.folded, lock.plain[0], lock.plain[1]}) {
			underEach := secrets.Digests("lock", name)
			a.locks, digests = append(a.locks, underEach[0]), append(digests, underEach...)
		}
		if a.format1 != nil {
			digests = append(digests, secrets.Digests("lock", lock.exact)...)
		}
		a.lockMarks = append(a.lockMarks, Marked(lockMark, digests)...)
	}
	a.locks, a.lockMarks = distinct(a.locks), distinct(a.lockMarks)
	return nil
}

// facts returns the call's identities, or before Identify only their facts.
func (a *Attempt) facts() identities {
	if a.ids != nil {
		return a.ids
	}
	secrets := a.journal.secrets
	return factsOf(a.Tool.Plan.Facts, a.Command.Caller, a.Command.Proof, secrets).about(a.Tool, a.about, secrets)
}

func (a *Attempt) key() key { return keyOf(a.keys, a.facts()) }

func distinct(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Secrets is what the gates make their digests and seals with.
func (a *Attempt) Secrets() keyring.Ring { return a.journal.secrets }

// Now is the time by this replica's clock.
func (a *Attempt) Now() time.Time { return a.journal.now() }

func (a *Attempt) age() time.Duration { return a.Now().Sub(a.arrived) }

// notYet is the error of a step that another call stands in the way of.
type notYet struct{ refusal *tool.Error }

func (n notYet) Error() string { return n.refusal.Error() }

// NotYet starts the path again from the look-up. The refusal is the answer once the wait is over.
func NotYet(refusal *tool.Error) error { return notYet{refusal} }

// The delays between tries of the path.
const (
	firstDelay   = 4 * time.Millisecond
	longestDelay = 100 * time.Millisecond
)

// Waits is how often one call may wait for `write.wait`: for its twin, for `after` and for a lock.
const Waits = 3

// Run runs the write path, again each time that it has to wait, and records a
// refusal if the call ends before its intent. After Waits waits it only looks up
// the call once more, so a stopping server knows how long a call can take.
func (a *Attempt) Run(ctx context.Context, path func(context.Context) (tool.Result, error)) (tool.Result, error) {
	waitingSince, patience := map[tool.Code]time.Time{}, a.journal.wait
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		result, err := a.try(ctx, path)
		if err == nil || a.operation != nil {
			return result, err
		}
		if blocked, ok := errors.AsType[notYet](err); ok {
			code := blocked.refusal.Code
			if _, waiting := waitingSince[code]; !waiting {
				waitingSince[code] = time.Now()
			}
			left := patience - time.Since(waitingSince[code])
			if left > 0 && a.overdue == nil && wait.For(ctx, min(left, a.spread(delay))) {
				if a.age() > Waits*patience {
					a.overdue = blocked.refusal
				}
				continue
			}
			err = a.unlessPaused(ctx, blocked.refusal)
		}
		return tool.Result{}, a.Refuse(ctx, err)
	}
}

// Refuse counts and records a call that ends before its intent, and returns its answer.
func (a *Attempt) Refuse(ctx context.Context, why error) *tool.Error {
	refusal := tool.AsError(why)
	a.quoted = append(a.quoted, secret.Quoted(why)...)
	telemetry.Refused(ctx, string(refusal.Code))
	a.RecordRefusal(refusal)
	return refusal
}

// spread keeps calls that wait for one thing from all waking together. It goes
// by when each arrived, so a simulated clock repeats it.
func (a *Attempt) spread(delay time.Duration) time.Duration {
	const scatter = 7919 // a prime, so that arrivals microseconds apart wake milliseconds apart
	return delay/2 + time.Duration(a.arrived.Nanosecond())*scatter%delay
}

// try leaves no claim behind, wherever the path stops or panics.
func (a *Attempt) try(ctx context.Context, path func(context.Context) (tool.Result, error)) (tool.Result, error) {
	defer a.release()
	return path(ctx)
}

// Record starts a record about the call, with its sensitive arguments masked.
func (a *Attempt) Record(event chain.Event, status string) chain.Record {
	record := a.bareRecord(event, status)
	record.Arguments, record.Preview = value.JSON(a.maskedArguments()), a.recordedPreview()
	return record
}

func (a *Attempt) bareRecord(event chain.Event, status string) chain.Record {
	record := chain.Record{
		Event:      event,
		Status:     status,
		Tool:       a.Tool.Name,
		ToolDigest: a.Tool.Digest,
		Caller:     recordedCaller(a.Command.Caller),
		Credential: a.Tool.Effect.Name,
		TraceID:    a.Command.TraceID,
		Reference:  a.Command.Reference,
	}
	if a.about != nil {
		record.About = value.JSON(a.about)
	}
	return record
}

// recordedPreview is what the gates saw, masked and bounded as a result is.
func (a *Attempt) recordedPreview() []byte {
	if a.Command.Preview == nil {
		return nil
	}
	return a.journal.recorded(a.Command.Preview, a.Tool.SensitivePreview, a.sensitive())
}

func (a *Attempt) maskedArguments() value.Object {
	return a.Tool.Args.Masked(a.Command.Arguments, a.journal.mask)
}

func (a *Attempt) sensitive() []value.Value {
	return append(a.Tool.SensitiveIn(a.Command.Arguments, a.Command.Preview), a.quoted...)
}

// Discreet notes on the call's error what the log must not show of it.
func (a *Attempt) Discreet(err error) error {
	if err == nil {
		return nil
	}
	return secret.Quoting(err, append(a.Tool.SensitivePreview.In(a.Command.Preview), a.quoted...))
}

func recordedCaller(c tool.Caller) chain.Caller {
	return chain.Caller{Issuer: c.Issuer, Subject: c.Subject, Email: c.Email, Client: c.Client}
}
