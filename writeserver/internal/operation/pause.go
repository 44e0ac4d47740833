package operation

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
)

// sending is a call whose effect is about to be sent. An event that embeds it is refused under a pause.
type sending struct {
	tool   *catalog.Tool
	caller tool.Caller
}

func (s sending) sends() sending { return s }

func (a *Attempt) sending() sending { return sending{a.Tool, a.Command.Caller} }

// unpaused returns the refusal of a pause in the view, or else why that cannot be read.
func (j *Journal) unpaused(ctx context.Context, view chain.View, s sending) error {
	refusal, err := j.pauses.Refusal(ctx, view, s.tool, s.caller)
	if refusal != nil {
		return refusal
	}
	return err
}

// unpausedNow is unpaused, with a query of its own.
func (j *Journal) unpausedNow(ctx context.Context, s sending) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	view, err := j.chain.View(ctx, pause.Mark)
	if err != nil {
		return err
	}
	return j.unpaused(ctx, view, s)
}

func isPaused(err error) bool {
	refusal, is := errors.AsType[*tool.Error](err)
	return is && refusal.Code == tool.Paused
}

// Unpaused refuses a call that its look-up found paused. Its intent is checked again.
func (a *Attempt) Unpaused(ctx context.Context) error {
	return a.Ask(ctx, func(ctx context.Context, _ Chain) error { return a.journal.unpaused(ctx, a.view, a.sending()) })
}

// unlessPaused is for a call that has waited in vain, and would be told to try again in a few seconds.
func (a *Attempt) unlessPaused(ctx context.Context, refusal *tool.Error) error {
	if refusal.Code == tool.Busy {
		if err := a.journal.unpausedNow(ctx, a.sending()); isPaused(err) {
			return err
		}
	}
	for _, o := range a.seen.open {
		if refusal.Code == tool.InProgress && o.ID() == refusal.OperationID && a.journal.isHeld(ctx, o) {
			return heldTask(o, a.Tool)
		}
	}
	return refusal
}

// isHeld reports whether a task is known to wait for a pause to be lifted.
func (j *Journal) isHeld(ctx context.Context, o *Operation) bool {
	if !o.isBetween() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	t, r := j.tool(o.record.Tool), o.record
	if t == nil || j.chain.Load(ctx, &r, chain.CallerPart) != nil {
		return false
	}
	return isPaused(j.unpausedNow(ctx, sending{t, tool.Caller{Subject: r.Caller.Subject, Email: r.Caller.Email, Client: r.Caller.Client}}))
}

// IsHeld is isHeld for an operation's newest record.
func (j *Journal) IsHeld(ctx context.Context, record chain.Record) bool {
	o, err := fromRecord(record)
	return err == nil && j.isHeld(ctx, o)
}

// heldTask answers for a task that a pause has stopped between two attempts.
func heldTask(o *Operation, of *catalog.Tool) *tool.Error {
	then := "It goes on by itself once the pause is lifted, so do not send it again. postern_get_operation says how it stands."
	switch _, stop := o.state.Task.nextIn(of, false); {
	case o.Status() == PartlyDone:
		then = "Once the pause is lifted, the same call goes on from where it stopped, and repeats nothing."
	case stop != "":
		then = "It cannot go on by itself. Once the pause is lifted, postern_get_operation says what it needs."
	case o.state.Task.Back:
		then = "Once the pause is lifted, they are undone. postern_get_operation says how it stands."
	}
	e := tool.Errorf(tool.Paused, "An operator has paused this write partway, and some of its steps have taken effect. %s Tell the user, and do not do the rest in another way.", then)
	e.OperationID = o.ID()
	return e
}

// noticePauses keeps what waited under a pause from waiting on after it.
func (r *recovery) noticePauses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, seq, err := r.journal.pauses.Count(ctx, r.journal.chain)
	if err == nil && seq != r.pausesSeq {
		r.pausesSeq = seq
		r.journal.watch.tryAfresh()
	}
	return err
}

// CountPauses returns how many are in force.
func (j *Journal) CountPauses(ctx context.Context) (int, error) {
	count, _, err := j.pauses.Count(ctx, j.chain)
	return count, err
}
