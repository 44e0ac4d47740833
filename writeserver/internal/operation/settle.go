package operation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	settlesAtOnce = 16
	// mostResends bounds what an API that keeps failing is sent.
	mostResends = 8
)

// Unsettled is an unknown outcome, with what its intent kept for settling it.
type Unsettled struct {
	// ID is the attempt's, which is the operation's unless it is a task.
	ID   string
	Tool string
	// Stage returns the part of the tool that was sent. For a task it is nil once the tool has changed.
	Stage func(*catalog.Tool) *catalog.Tool
	// Receipt names the table that can settle it, or is empty.
	Receipt string
	// WasSent is set if its owner said so. One that fell silent may have found nothing to send.
	WasSent bool
	// Command is nil if none was kept, or if this replica cannot open it.
	Command *Command
	// Unchanged reports whether the tool would send just what it sent then.
	Unchanged func(*catalog.Tool) bool
	// Resend dispatches the effect again, after recording that it will. It
	// returns Unknown, without dispatching, if it is too soon, if the whole tool is paused, if another
	// replica is at it, or if the request could end more than limit after the intent.
	Resend func(ctx context.Context, of *catalog.Tool, timeout, limit time.Duration, effect Effect) Outcome
}

// Settlement is what a Settler found out. Status is Unknown if it found nothing.
type Settlement struct {
	Outcome
	// How names the evidence, for the chain.
	How string
	// Inferred is set if the evidence is a sign of the effect, and no proof of it.
	Inferred bool
	// Sensitive is masked in the result.
	Sensitive []value.Value
}

// Settler tries to learn how an operation ended.
type Settler func(ctx context.Context, u Unsettled) Settlement

const (
	commandLabel = "resumption "
	keptLabel    = "replies "
)

// sealCommand keeps no more of the call than recovery needs to run its steps again.
func (a *Attempt) sealCommand(id string) ([]byte, error) {
	t, kept := a.Tool, Command{Tool: a.Command.Tool, Input: a.Command.Input}
	if t.Stages == nil {
		kept.Preview = nil
	}
	// An account is found by the claim sub, which need not be the caller's subject.
	if len(t.Accounts()) == 0 && !t.Uses.Touch("caller", "claims") && (t.Settle == nil || !t.Settle.LookUp.Uses.Touch("caller", "claims")) {
		kept.Caller.Claims = nil
	}
	plain, err := json.Marshal(kept)
	return a.journal.secrets.Seal(commandLabel+id, plain), err
}

func (o *Operation) hasCommand() bool {
	_, stored := o.record.Parts[chain.SealedPart]
	return stored || o.record.Sealed != nil
}

func (j *Journal) openCommand(ctx context.Context, o *Operation) (*Command, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	record := o.record
	if err := j.chain.Load(ctx, &record, chain.SealedPart, chain.BriefPart); err != nil {
		return nil, err
	}
	plain, _ := j.secrets.Open(commandLabel+o.ID(), record.Sealed) // Another replica may have the secret.
	if plain == nil {
		return nil, nil
	}
	cmd := new(Command)
	if err := json.Unmarshal(plain, cmd); err != nil || record.Brief == nil {
		return cmd, err
	}
	if plain, _ = j.secrets.Open(keptLabel+o.ID(), record.Brief); plain == nil {
		return nil, nil
	}
	packed, err := parseStored(plain)
	cmd.Kept, _ = value.Unpack(packed).(value.Object)
	return cmd, err
}

// settleQueue is the operations that are due for a try. It holds only their ids,
// and a few workers load them one by one, so its memory does not go by their size.
type settleQueue struct {
	mu      sync.Mutex
	tries   []func()
	workers int
}

// add reports whether the caller must start a worker.
func (q *settleQueue) add(try func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.tries = append(q.tries, try); q.workers == settlesAtOnce {
		return false
	}
	q.workers++
	return true
}

func (q *settleQueue) work() {
	for try := q.next(); try != nil; try = q.next() {
		try()
	}
}

func (q *settleQueue) next() (try func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.tries) == 0 {
		q.workers--
		return nil
	}
	try, q.tries = q.tries[0], q.tries[1:]
	return try
}

// soon works in the background, so that a slow backend holds up no sweep.
func (r *recovery) soon(ctx context.Context, id string) {
	j := r.journal
	done, due := j.watch.startTry(id, r.period())
	try := func() {
		defer done()
		if err := r.try(ctx, id); err != nil && ctx.Err() == nil {
			j.log.Warn("an unknown outcome could not be settled yet, or a task could not go on", "operation_id", id, "error", err)
		}
	}
	if due && r.due.add(try) {
		j.pending.Go(r.due.work)
	}
}

// try loads the operation anew, since it may have moved on while it was queued.
func (r *recovery) try(ctx context.Context, id string) (err error) {
	defer func() { err = errors.Join(err, panicked(recover())) }()
	o, err := r.journal.fetch(ctx, id)
	if o.Status() == Unknown {
		o, err = r.settleOnce(ctx, o)
	}
	if err != nil || !o.isBetween() {
		return err
	}
	if silent, err := r.journal.isOwnerSilent(ctx, o); !silent {
		return err
	}
	return r.goOn(ctx, o)
}

func (j *Journal) fetch(ctx context.Context, id string) (*Operation, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	view, err := j.chain.View(ctx, operationMark+id)
	if err != nil {
		return nil, err
	}
	return load(ctx, view, id)
}

// settleOnce returns the operation as it then stands.
func (r *recovery) settleOnce(ctx context.Context, o *Operation) (*Operation, error) {
	j := r.journal
	u, err := r.unsettled(ctx, o)
	if err != nil {
		return nil, err
	}
	found := r.settle(ctx, u)
	if found.Status != Succeeded && found.Status != Failed {
		if found.Err == nil {
			return o, nil
		}
		return nil, errors.New(j.maskText(found.Err.Error(), found.Sensitive))
	}
	end := ending{status: found.Status, reason: found.How}
	j.keep(nil, &end, o, found.Outcome, found.Sensitive)
	var e event = proved{ending: end, receipt: o.state.Receipt}
	if found.Inferred {
		e = sighted{end}
	}
	recording, cancel := j.storeContext(nil)
	defer cancel()
	o, _, err = j.apply(recording, o, e)
	return o, err
}

func (r *recovery) unsettled(ctx context.Context, o *Operation) (u Unsettled, err error) {
	u = Unsettled{
		Tool: o.record.Tool, Receipt: o.state.Receipt, Unchanged: o.isUnchangedIn, WasSent: o.record.Code != "",
		Stage: func(of *catalog.Tool) *catalog.Tool {
			if t := o.state.Task; t != nil {
				return t.stageIn(of, t.At, t.Undoing)
			}
			return of
		},
		Resend: func(ctx context.Context, of *catalog.Tool, timeout, limit time.Duration, effect Effect) Outcome {
			return r.resend(ctx, o, sending{of, u.Command.Caller}, timeout, limit, effect)
		},
	}
	if u.ID, _, _ = o.attempt(); o.hasCommand() {
		u.Command, err = r.journal.openCommand(ctx, o)
	}
	return u, err
}

func (o *Operation) isUnchangedIn(t *catalog.Tool) bool {
	if o.state.Format1 != nil {
		return t.Digest == o.record.ToolDigest // Format 1 had no digest without the wording.
	}
	return t.Plan.Behaviour == o.state.Behaviour
}

func (r *recovery) resend(ctx context.Context, o *Operation, call sending, timeout, limit time.Duration, effect Effect) Outcome {
	now := r.journal.now()
	if o.state.Resends >= mostResends || now.Before(o.state.Deadline.Add(r.period()*(1<<o.state.Resends-1))) {
		return Outcome{Status: Unknown}
	}
	id, sent, _ := o.attempt()
	deadline, latest := now.Add(timeout), sent.Add(limit)
	if deadline.After(latest) {
		return Outcome{Status: Unknown}
	}
	ctx, cancel := context.WithTimeout(ctx, latest.Sub(now))
	defer cancel()
	_, changed, err := r.journal.apply(ctx, o, resent{ending{status: Unknown, reason: "sending it again under the same key"}, call, deadline})
	if isPaused(err) {
		err = nil
	}
	if !changed {
		return Outcome{Status: Unknown, Err: err}
	}
	outcome := r.journal.dispatch(ctx, id, deadline, effect)
	if t := o.state.Task; t != nil && slices.ContainsFunc(t.Steps, func(s step) bool { return s.Lost }) {
		outcome.Result = nil // It may lack what it would have shown of those replies.
	}
	if outcome.Status != Succeeded || outcome.Skipped {
		// That this request failed says nothing of the first.
		outcome.Status = Unknown
	}
	return outcome
}
