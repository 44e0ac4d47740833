package operation

import "time"

// decide is the table of what a call gets. It returns the operation that answers
// it, or a refusal, or neither if the call may run. The first row that fits wins.
func (a *Attempt) decide(h history, now time.Time) (replay *Operation, refusal error) {
	keyed, repeatOf := unrelated, a.Command.RepeatOf
	if h.keyed != nil {
		keyed = a.match(h.keyed)
	}
	unknown, twin, rival := a.inTheWay(h)
	switch {
	case keyed == otherClaims && h.keyed.Status().open():
		return nil, notYet{busy()}
	case h.keyed != nil && keyed < alike:
		return nil, keyConflict(h.keyed)
	case keyed == same && h.keyed.Status() == Succeeded:
		return h.keyed, nil
	case h.keyed.Status() == Succeeded:
		return nil, suspicion{h.keyed}
	case h.keyed.Status() == Running:
		return nil, notYet{inProgress(h.keyed, true)}
	case h.keyed.Status() == Unknown:
		return nil, outcomeUnknown(h.keyed)
	case h.keyed != nil:
		return h.keyed, nil // It is partly done, or undone.
	case unknown.Status() == PartlyDone:
		return unknown, nil
	case unknown != nil:
		return nil, outcomeUnknown(unknown)
	case twin != nil:
		return nil, notYet{inProgress(twin, a.isCaughtAgain(twin.window()))}
	case rival != nil:
		return nil, notYet{busy()}
	case h.repeat != nil:
		return h.repeat, nil
	case h.success != nil && h.success.ID() == repeatOf:
		return nil, nil
	case h.success != nil && a.waitedFor(h.success):
		return h.success, nil
	case h.approved != nil && a.keys == nil && repeatOf == "":
		return h.approved, nil
	case now.Before(h.suspectUntil), h.approved != nil && a.window(h.approved) > 0:
		return nil, suspicion{h.success}
	case repeatOf != "":
		return nil, badRepeat(h.success)
	case h.unadopted:
		return nil, notYet{a.twinUnderWay()}
	default:
		return nil, nil
	}
}

// inTheWay picks from the open operations one like the call that is unknown or partly done, one
// like it that is running, and one that differs only in its caller's claims.
func (a *Attempt) inTheWay(h history) (unknown, twin, rival *Operation) {
	for _, o := range h.open {
		switch m := a.match(o); {
		case m == unrelated, o.Status() == Running && a.isSeparate(o):
		case m == otherClaims:
			rival = o
		case o.Status() == Unknown, o.Status() == PartlyDone && unknown.Status() != Unknown:
			unknown = o
		case o.Status() == PartlyDone:
		default:
			twin = o
		}
	}
	return unknown, twin, rival
}

// isSeparate is the rule of `duplicates: false`: calls under different keys are different calls.
func (a *Attempt) isSeparate(o *Operation) bool {
	return a.StandsAlone() && o.state.Keyed && o.window() == 0
}

// StandsAlone reports whether the call's key alone tells it from others with its arguments.
func (a *Attempt) StandsAlone() bool {
	return a.Tool.Duplicates.Window == 0 && a.keys != nil && a.Command.RepeatOf == ""
}

// waitedFor reports whether a success is the same call, and came about while this one waited.
func (a *Attempt) waitedFor(success *Operation) bool {
	return a.match(success) == same && !a.isSeparate(success) && a.doneBefore != nil && success.record.Seq > *a.doneBefore
}

// isCaughtAgain reports whether the call, sent again in a while, is sure to be
// taken for the twin that runs now, though no key ties the two.
func (a *Attempt) isCaughtAgain(twinsWindow time.Duration) bool {
	const aWhile = time.Minute
	return a.Command.RepeatOf != "" || max(a.Tool.Duplicates.Window, twinsWindow) >= aWhile
}

// suspicion is duplicate_suspected before it is worded, which takes the earlier result.
type suspicion struct{ earlier *Operation }

func (s suspicion) Error() string { return "a suspected duplicate of " + s.earlier.ID() }
