package operation

import (
	"context"
	"slices"
	"time"

	"github.com/postern-mcp/postern/audit"
)

// history is what the chain knows that bears on one call. An operation that
// provably had no effect is in none of the fields.
type history struct {
	// keyed holds the call's idempotency key.
	keyed *Operation
	// open has the call's fingerprint, and is running or unknown.
	open *Operation
	// success is the latest with the call's fingerprint.
	success *Operation
	// repeat has the call's fingerprint and names the same predecessor.
	repeat *Operation
}

// decide is the table of what a call gets. It returns the success to replay,
// or a refusal, or neither if the call may run. The first row that fits wins.
func (a *Attempt) decide(h history, now time.Time) (replay *Operation, refusal error) {
	repeatOf := a.request.Call.RepeatOf
	switch {
	case h.keyed != nil && !a.isSameCall(h.keyed):
		return nil, keyConflict(h.keyed)
	case h.keyed != nil && h.keyed.Status() == Succeeded:
		return h.keyed, nil
	case h.open != nil && h.open.Status() == Running:
		return nil, notYet{inProgress(h.open)}
	case h.open != nil:
		return nil, outcomeUnknown(h.open)
	case h.repeat != nil:
		return h.repeat, nil
	case h.success != nil && h.success.ID() == repeatOf:
		return nil, nil
	case h.success != nil && a.successBefore != nil && h.success.ID() != *a.successBefore:
		return h.success, nil
	case h.success != nil && now.Sub(h.success.record.Time) < a.request.Window:
		return nil, suspicion{h.success}
	case repeatOf != "":
		return nil, badRepeat(h.success)
	default:
		return nil, nil
	}
}

// suspicion is duplicate_suspected before it is worded, which takes the earlier result.
type suspicion struct{ earlier *Operation }

func (s suspicion) Error() string { return "a suspected duplicate of " + s.earlier.ID() }

func (a *Attempt) isSameCall(o *Operation) bool {
	return slices.Contains(a.fingerprints, o.state.Fingerprint)
}

// reads are the marks that history starts from. They are fetched as one snapshot.
func (a *Attempt) reads() []string {
	return slices.Concat(marked(keyMark, a.keys), marked(callMark, a.fingerprints), marked(doneMark, a.fingerprints))
}

func (a *Attempt) history(ctx context.Context, view audit.View, now time.Time) (h history, err error) {
	if h.keyed, err = a.keyHolder(ctx, view, a.keys, now); err != nil {
		return h, err
	}
	if h.keyed != nil && h.keyed.Status().open() {
		h.open = h.keyed
		return h, nil
	}
	latest, _, err := loadMarked(ctx, view, marked(callMark, a.fingerprints)...)
	if latest == nil {
		return h, err
	}
	if latest.Status().open() {
		h.open = latest
	}
	if h.success, err = latestSuccess(ctx, view, a.fingerprints); err != nil {
		return h, err
	}
	if predecessor := a.request.Call.RepeatOf; predecessor != "" {
		repeat, _, err := loadMarked(ctx, view, repeatMark+predecessor)
		if repeat != nil && repeat.Status() == Succeeded && a.isSameCall(repeat) {
			h.repeat = repeat
		}
		return h, err
	}
	return h, nil
}

// keyHolder returns the operation that a key is bound to. A key outlives its
// time while that operation is open, and has that time again once it is settled.
func (k *Keeper) keyHolder(ctx context.Context, view audit.View, keys []string, now time.Time) (*Operation, error) {
	o, bound, err := loadMarked(ctx, view, marked(keyMark, keys)...)
	if o == nil || o.Status().hadNoEffect() {
		return nil, err
	}
	if !o.Status().open() && now.Sub(bound) > k.keyTTL && now.Sub(o.record.Time) > k.keyTTL {
		return nil, nil
	}
	return o, nil
}

// latestSuccess passes over a success that a later record has overturned.
func latestSuccess(ctx context.Context, view audit.View, fingerprints []string) (*Operation, error) {
	var latest *Operation
	for _, mark := range marked(doneMark, fingerprints) {
		for record, err := range view.Marked(ctx, mark) {
			if err != nil {
				return nil, err
			}
			o, err := load(ctx, view, record.OperationID)
			if err != nil {
				return nil, err
			}
			if o != nil && o.Status() == Succeeded {
				if latest == nil || o.record.Seq > latest.record.Seq {
					latest = o
				}
				break
			}
		}
	}
	return latest, nil
}
