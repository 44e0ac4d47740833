package operation

import (
	"cmp"

	"github.com/postern-mcp/postern/internal/chain"
)

// Notice is news of an operation that a person should hear.
type Notice struct {
	Kind        NoticeKind
	OperationID string
	Status      Status
	// Step is the step of a task that the news is of.
	Step string
	// Operator is who decided the status, if a person did.
	Operator string
}

// NoticeKind says what happened.
type NoticeKind string

// The news that a Journal gives.
const (
	BecameUnknown NoticeKind = "operation.unknown"
	Settled       NoticeKind = "operation.settled"
	// Contradicted is a late result that overturned an operator's decision, a settle look-up or a receipt.
	Contradicted     NoticeKind = "operation.contradicted"
	BecamePartlyDone NoticeKind = "operation.partly_done"
	Closed           NoticeKind = "operation.closed"
	WasUndone        NoticeKind = "operation.undone"
	// The caller of an approved write may be long gone, so its plain outcome is news too.
	ApprovedSucceeded NoticeKind = "approval.succeeded"
	ApprovedFailed    NoticeKind = "approval.failed"
)

// newsOf is empty for a change that is no news.
func newsOf(before, after *Operation) NoticeKind {
	switch was, is := before.Status(), after.Status(); {
	case was == unrecorded:
		return ""
	case after.stop() == Overturned && before.stop() != Overturned:
		return Contradicted
	case was == is, is == Running && was != Unknown:
		return ""
	case is == Unknown:
		return BecameUnknown
	case is == PartlyDone:
		return BecamePartlyDone
	case was == Unknown:
		return Settled
	case was == PartlyDone:
		return Closed
	case was != Running:
		return Contradicted
	// Its own caller is told of a task that is undone at once.
	case is == Undone && (after.record.ApprovalID != "" || after.state.Task.Owner != after.ID()):
		return WasUndone
	case after.record.ApprovalID == "":
		return ""
	case is == Succeeded:
		return ApprovedSucceeded
	default:
		return ApprovedFailed
	}
}

func (o *Operation) stop() Stop {
	if o.state.Task == nil {
		return ""
	}
	return o.state.Task.Stopped
}

// NoticeOf returns the news in one of an operation's records.
func NoticeOf(record chain.Record) (Notice, error) {
	o, err := fromRecord(record)
	if err != nil {
		return Notice{}, err
	}
	return o.notice(o.state.News), nil
}

func (o *Operation) notice(kind NoticeKind) Notice {
	n := Notice{Kind: kind, OperationID: o.ID(), Status: o.Status(), Step: o.record.Step}
	if operator := o.state.Operator; operator != nil {
		n.Operator = operator.Subject
	}
	return n
}

// notices is where a Journal's news goes. Either field may be zero.
type notices struct {
	mark string
	tell func(Notice)
}

// owe marks the operation's next record, if it is news. A Journal with no mark of its
// own, such as that of `postern ops resolve`, tells whoever was told of the unknown outcome.
func (n notices) owe(before, after *Operation) {
	mark, s := cmp.Or(n.mark, after.state.Told), &after.state
	if s.News = ""; mark == "" {
		return
	}
	if after.Status() == Unknown || after.Status() == PartlyDone || (after.state.Task != nil && after.Status() == Succeeded) {
		s.Told = mark
	}
	if s.News = newsOf(before, after); s.News != "" {
		after.record.Marks = append(after.record.Marks, mark)
	}
}

func (j *Journal) announce(before, after *Operation) {
	kind := newsOf(before, after)
	if kind == "" {
		return
	}
	r := &after.record
	log := j.log.With("operation_id", r.OperationID, "tool", r.Tool, "status", r.Status, "reason", r.Reason)
	switch kind {
	case BecameUnknown:
		unknowns.Add(j.life, 1, ofTool(r.Tool))
		log.Error("a write's outcome is unknown")
	case BecamePartlyDone:
		log.Error("a task is partly done", "step", r.Step)
	case Settled:
		log.Info("an unknown outcome is settled")
	case Contradicted:
		contradictions.Add(j.life, 1, ofTool(r.Tool))
		log.Error("a late result contradicts how an operation was settled", "settled_as", before.Status())
	}
	if j.notices.tell != nil {
		j.notices.tell(after.notice(kind))
	}
}
