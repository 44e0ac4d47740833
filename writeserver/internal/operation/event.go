package operation

import (
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
)

// event is something that happened to an operation, and may change its status.
type event interface {
	source() source
	end() ending
	// allows holds the event's conditions beside those of the table.
	allows(o *Operation, now time.Time) bool
	// amend makes the event's own changes to the record that it gets.
	amend(o *Operation)
}

// source is who or what an event comes from.
type source int

const (
	byOwner source = iota
	byExpiredClaim
	byExpiredLease
	byEvidence
	bySign
	byResend
	byOperator
	byUpgrade
	byGoingOn
	byUndo
	byClosing
)

// movesTask is true of the events that are about a task as a whole. In a task, all others are about one attempt.
func (s source) movesTask() bool { return s == byGoingOn || s == byUndo || s == byClosing }

// transitions is the state machine: for each source, the statuses that may follow each status.
var transitions = map[source]map[Status][]Status{
	byOwner: {
		unrecorded: {NotExecuted},
		Running:    {Succeeded, Failed, NotExecuted, Unknown},
		Unknown:    {Succeeded, Failed, NotExecuted, Unknown},
		// The owner saw the reply, so its late word overturns anyone else's.
		Succeeded:   {Failed, NotExecuted},
		Failed:      {Succeeded},
		NotExecuted: {Succeeded},
	},
	byExpiredClaim: {unrecorded: {NotExecuted}},
	byExpiredLease: {Running: {Unknown}},
	byEvidence:     {Unknown: {Succeeded, Failed}, Succeeded: {Failed}, Failed: {Succeeded}},
	bySign:         {Unknown: {Succeeded}},
	byResend:       {Unknown: {Unknown}},
	byOperator:     {Unknown: {Succeeded, Failed}},
	byUpgrade:      {Unknown: {Unknown}},
	byGoingOn:      {Running: {Running, PartlyDone}, PartlyDone: {Running}},
	byUndo:         {Succeeded: {Running}, PartlyDone: {Running}},
	byClosing:      {PartlyDone: {Succeeded, Undone}},
}

// permits reports whether the event may happen to the operation, which is nil if it has no record.
// seen is the operation as the event's sender knew it.
func permits(e event, o, seen *Operation, now time.Time) bool {
	to := e.end().status
	follows := func(from Status) bool { return slices.Contains(transitions[e.source()][from], to) }
	if o == nil || o.state.Task == nil || e.source().movesTask() {
		return follows(o.Status()) && (o == nil || e.allows(o, now))
	}
	t, then := o.state.Task, seen.state.Task
	// Beside another's finding, a stage that had nothing to do is one that had no effect.
	if report, _ := e.(reported); report.skipped && !t.statusOf(then).open() {
		to = Failed
	}
	switch {
	case then == nil || !follows(t.statusOf(then)):
		return false
	case t.current().ID == then.current().ID:
		return e.allows(o, now)
	default:
		// The task has moved on. Proof of an effect is still news. So is the owner's word of none, unless a resend may have had one.
		if to == Succeeded {
			return e.source() == byOwner || e.source() == byEvidence
		}
		return e.source() == byOwner && !t.attemptAt(then.At, then.Undoing).Resent
	}
}

// ending is the status that an event leads to, and why. An event that embeds
// it has no conditions or changes of its own until it says so.
type ending struct {
	status Status
	code   tool.Code
	reason string
	result []byte
	// kept is a task's replies so far, sealed.
	kept []byte
}

func (e ending) end() ending                     { return e }
func (ending) allows(*Operation, time.Time) bool { return true }
func (ending) amend(*Operation)                  {}

// reported is the outcome as seen by the replica that dispatched the effect.
type reported struct {
	ending
	// noReceipt is set if the write escaped its transaction, so that its receipt would lie.
	noReceipt bool
	// In a task, skipped is a stage that had nothing to do, and unsent an attempt that another may make in its place.
	skipped, unsent bool
}

func (reported) source() source { return byOwner }

func (e reported) allows(o *Operation, _ time.Time) bool {
	// The owner knows only of its own dispatch, and a resend may have taken effect.
	if o.state.Resends > 0 && e.status != Succeeded {
		return false
	}
	isNews := o.Status() != Unknown || e.status != Unknown
	return isNews || (e.noReceipt && o.state.Receipt != "")
}

func (e reported) amend(o *Operation) {
	if e.noReceipt {
		o.state.Receipt = ""
	}
}

// abandoned closes a claim whose owner fell silent, which shuts out an intent that is still on its way.
type abandoned struct{ ending }

func (abandoned) source() source { return byExpiredClaim }

// orphaned is a running operation whose owner fell silent.
type orphaned struct{ ending }

func (orphaned) source() source { return byExpiredLease }

// proved is what a receipt, or the reply to a resend, shows for certain.
type proved struct {
	ending
	// receipt is the table that was asked, if one was.
	receipt string
}

func (proved) source() source { return byEvidence }

// allows lets evidence overturn an operator and nobody else. The owner may also have disowned the receipt since.
func (e proved) allows(o *Operation, _ time.Time) bool {
	return o.state.Receipt == e.receipt && (o.Status() == Unknown || o.state.Operator != nil)
}

// sighted is a `settle` look-up that saw a sign of the effect.
type sighted struct{ ending }

func (sighted) source() source { return bySign }

// allows keeps the locks, and holds back a task's next step, while the write may still be sent. The
// ticket may have been closed before the call, and a paused owner could yet close it again.
func (sighted) allows(o *Operation, now time.Time) bool {
	// Only the owner's report, which comes after its dispatch, has a code.
	return (len(o.state.Locks) == 0 && o.state.Task == nil) || o.record.Code != "" || now.After(o.state.Deadline)
}

// resent comes before the effect is sent again. Its deadline keeps other replicas and operators off meanwhile.
type resent struct {
	ending
	sending
	deadline time.Time
}

func (resent) source() source { return byResend }

func (resent) allows(o *Operation, now time.Time) bool {
	return now.After(o.state.Deadline) && o.state.Resends < mostResends
}

func (e resent) amend(o *Operation) {
	o.state.Deadline, o.state.Resends = e.deadline.UTC(), o.state.Resends+1
}

// decided is an operator's finding.
type decided struct {
	ending
	operator chain.Caller
	// seen numbers the newest record that the operator had seen when they looked, or is 0.
	seen int64
}

func (decided) source() source { return byOperator }

func (e decided) allows(o *Operation, now time.Time) bool {
	return now.After(o.state.Deadline) && e.isCurrent(o)
}

// isCurrent reports whether no resend can have come between the operator's look and now.
func (e decided) isCurrent(o *Operation) bool {
	if e.seen != 0 {
		return e.seen == o.record.Seq
	}
	// The operator may have looked at another step of a task.
	return (e.status == Succeeded || !o.resendable()) && (o.state.Task == nil || o.state.Task.Doubts <= 1)
}

func (e decided) amend(o *Operation) {
	o.record.Event, o.state.Operator = chain.Resolved, &e.operator
}

// resendable reports whether recovery has sent the effect again, or may yet.
func (o *Operation) resendable() bool {
	// Format 1 did not say which of the calls that it sealed were only for a look-up.
	return o.state.Behaviour != "" || (o.state.Format1 != nil && o.hasCommand())
}
