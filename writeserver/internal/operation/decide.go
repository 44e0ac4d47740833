package operation

import "time"

// decide is the table of what a call gets. It returns the success to replay,
// or a refusal, or neither if the call may run. The first row that fits wins.
func (a *Attempt) decide(h history, now time.Time) (replay *Operation, refusal error) {
	repeatOf := a.request.Call.RepeatOf
	keySucceeded := h.keyed != nil && h.keyed.Status() == Succeeded
	switch {
	case h.keyed != nil && !a.isAlike(h.keyed):
		return nil, keyConflict(h.keyed)
	case keySucceeded && a.isSameCall(h.keyed):
		return h.keyed, nil
	case keySucceeded:
		return nil, suspicion{h.keyed}
	case h.open != nil && h.open.Status() == Running:
		return nil, notYet{inProgress(h.open)}
	case h.open != nil:
		return nil, outcomeUnknown(h.open)
	case h.repeat != nil:
		return h.repeat, nil
	case h.success != nil && h.success.ID() == repeatOf:
		return nil, nil
	case h.success != nil && a.isTwin(h.success):
		return h.success, nil
	case h.success != nil && a.request.Window > 0 && now.Sub(h.success.record.Time) < a.request.Window:
		return nil, suspicion{h.success}
	case repeatOf != "":
		return nil, badRepeat(h.success)
	default:
		return nil, nil
	}
}

// isTwin reports whether a success is the same call, and came about while this one waited.
func (a *Attempt) isTwin(success *Operation) bool {
	return a.isSameCall(success) && a.successBefore != nil && success.record.Seq > *a.successBefore
}

// suspicion is duplicate_suspected before it is worded, which takes the earlier result.
type suspicion struct{ earlier *Operation }

func (s suspicion) Error() string { return "a suspected duplicate of " + s.earlier.ID() }
