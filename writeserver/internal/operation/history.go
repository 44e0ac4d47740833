package operation

import (
	"cmp"
	"context"
	"slices"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
)

// history is what the chain knows that bears on one call. An operation that
// provably had no effect is in none of the fields.
type history struct {
	// keyed holds the call's idempotency key.
	keyed *Operation
	// open is like the call, and is running or unknown.
	open *Operation
	// success is the latest that is like the call.
	success *Operation
	// repeat is the same call, succeeded, and names the same predecessor.
	repeat *Operation
	// locked is set if an open operation holds one of the call's locks.
	locked bool
}

// reads are the marks that history starts from. They are fetched as one snapshot.
func (a *Attempt) reads() []string {
	return slices.Concat(marked(keyMark, a.keys), marked(callMark, a.calls()), marked(doneMark, a.calls()), a.lockMarks())
}

func (a *Attempt) history(ctx context.Context, view audit.View, now time.Time) (h history, err error) {
	if h.keyed, err = a.keyHolder(ctx, view, a.keys, now); err != nil {
		return h, err
	}
	if h.keyed != nil && h.keyed.Status().open() {
		h.open = h.keyed
	} else if h.open, err = openOperation(ctx, view, a.calls()); err != nil {
		return h, err
	}
	if h.success, err = latestSuccess(ctx, view, a.calls()); err != nil {
		return h, err
	}
	if h.repeat, err = a.earlierRepeat(ctx, view); err != nil {
		return h, err
	}
	h.locked, err = anyHeld(ctx, view, a.lockMarks())
	return h, err
}

// keyHolder returns the operation that a key is bound to. A key outlives its
// time while that operation is open, and has that time again once it is settled.
func (k *Keeper) keyHolder(ctx context.Context, view audit.View, keys []string, now time.Time) (*Operation, error) {
	o, binding, err := loadMarked(ctx, view, marked(keyMark, keys)...)
	if o == nil || o.Status().hadNoEffect() {
		return nil, err
	}
	if !o.Status().open() && now.Sub(binding.Time) > k.keyTTL && now.Sub(o.record.Time) > k.keyTTL {
		return nil, nil
	}
	if binding.Event == audit.Replayed {
		// A replay's digests are under its own secret, which may outlast the intent's.
		replay, err := stateOf(*binding)
		if err != nil {
			return nil, err
		}
		o.state.Fingerprint, o.state.Likeness = cmp.Or(replay.Fingerprint, o.state.Fingerprint), cmp.Or(replay.Likeness, o.state.Likeness)
	}
	return o, nil
}

// openOperation needs only each digest's newest intent, since an open one admits no later.
func openOperation(ctx context.Context, view audit.View, calls []string) (*Operation, error) {
	for _, mark := range marked(callMark, calls) {
		if o, _, err := loadMarked(ctx, view, mark); err != nil || (o != nil && o.Status().open()) {
			return o, err
		}
	}
	return nil, nil
}

// latestSuccess passes over a success that a later record has overturned.
func latestSuccess(ctx context.Context, view audit.View, calls []string) (*Operation, error) {
	var latest *Operation
	for _, mark := range marked(doneMark, calls) {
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

func (a *Attempt) earlierRepeat(ctx context.Context, view audit.View) (*Operation, error) {
	if a.request.Call.RepeatOf == "" {
		return nil, nil
	}
	repeat, _, err := loadMarked(ctx, view, repeatMark+a.request.Call.RepeatOf)
	if repeat == nil || repeat.Status() != Succeeded || !a.isSameCall(repeat) {
		return nil, err
	}
	return repeat, nil
}

// anyHeld needs only each lock's newest record: the intent that took it, or the one that freed it.
func anyHeld(ctx context.Context, view audit.View, locks []string) (bool, error) {
	for _, lock := range locks {
		record, err := Newest(ctx, view, lock)
		if err != nil {
			return false, err
		}
		if record == nil {
			continue
		}
		if o, err := fromRecord(*record); err != nil || o.Status().open() {
			return err == nil, err
		}
	}
	return false, nil
}
