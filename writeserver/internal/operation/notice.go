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
	Contradicted NoticeKind = "operation.contradicted"
	// The caller of an approved write may be long gone, so its plain outcome is news too.
	ApprovedSucceeded NoticeKind = "approval.succeeded"
	ApprovedFailed    NoticeKind = "approval.failed"
)

// newsOf is empty for a change that is no news.
func newsOf(before, after *Operation) NoticeKind {
	switch was, is := before.Status(), after.Status(); {
	case was == unrecorded || was == is:
		return ""
	case is == Unknown:
		return BecameUnknown
	case was == Unknown:
		return Settled
	case was != Running:
		return Contradicted
	case after.record.ApprovalID == "":
		return ""
	case is == Succeeded:
		return ApprovedSucceeded
	default:
		return ApprovedFailed
	}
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
	n := Notice{Kind: kind, OperationID: o.ID(), Status: o.Status()}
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
	if after.Status() == Unknown {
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
