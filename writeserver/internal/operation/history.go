package operation

import (
	"context"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// ClockSlack is how far the times of records may run against their order.
const ClockSlack = time.Minute

// history is what the chain knows that bears on one call. An operation that
// provably had no effect is in none of the fields.
type history struct {
	// keyed holds the call's idempotency key.
	keyed *Operation
	// open share a fingerprint with the call, whoever they are for, and are running or unknown.
	open []*Operation
	// success is the latest that is like the call.
	success *Operation
	// suspectUntil is the end of the last window of any such success.
	suspectUntil time.Time
	// approved is the same call, succeeded, and was run by an approval that has not yet expired.
	approved *Operation
	// repeat is the same call, succeeded, and names the same predecessor.
	repeat *Operation
	// locked is set if an open operation holds one of the call's locks.
	locked bool
	// lockSeq numbers the newest record that took or freed one of them.
	lockSeq int64
	// unadopted is set if an open operation of format 1 has the call's arguments. The chain does not know it by them.
	unadopted bool
	// siblings is for the intent.
	siblings siblings
}

// siblings is what an intent says of the earlier operations that share a fingerprint with it.
type siblings struct {
	// Beside were still open: another customer's, or under `duplicates: false` another key's.
	// So every open operation is the newest under its fingerprint, or is listed by the newest.
	Beside []string `json:"beside,omitempty"`
	// MixedUntil matters after an edit that reads other facts, or a token that lacks one. Successes
	// from before it are marked by other names, so until then a look-up reads everyone's.
	MixedUntil time.Time `json:"mixed_until,omitzero"`
	// These matter after an edit that shortens the window. Until LongerUntil, a success
	// behind the newest may still count, for a window of at most LongerMillis.
	LongerMillis int64     `json:"longer_ms,omitzero"`
	LongerUntil  time.Time `json:"longer_until,omitzero"`
}

// add takes in what another says of windows.
func (s *siblings) add(other siblings) {
	s.MixedUntil, s.LongerUntil = later(s.MixedUntil, other.MixedUntil), later(s.LongerUntil, other.LongerUntil)
	s.LongerMillis = max(s.LongerMillis, other.LongerMillis)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// digests is every digest under which a call like this one may be recorded.
func (a *Attempt) digests() (digests []string) {
	for _, id := range slices.Concat(a.ids, a.format1) {
		digests = append(digests, id.digests()...)
	}
	return digests
}

// ownDigests leaves out other customers' and tenants' calls, as far as the marks can.
func (a *Attempt) ownDigests() (digests []string) {
	for _, id := range slices.Concat(a.ids, a.format1) {
		partials := id.forTenant(id.Partials)
		if a.Tool.Duplicates.ByAll {
			partials = id.forCustomer(id.Partials)
		}
		digests = slices.Concat(digests, id.forTenant(id.Fingerprints), partials)
	}
	return digests
}

// reads are the marks that history starts from. They are fetched as one snapshot.
func (a *Attempt) reads() []string {
	digests := a.digests()
	marks := slices.Concat(a.key().reads(keyMark), Marked(callMark, digests), Marked(doneMark, digests), a.lockMarks)
	if len(a.ids[0].Customer)+len(a.ids[0].Claims) > 0 {
		marks = append(marks, Marked(doneMark, a.ownDigests())...)
	}
	return marks
}

// match says how an operation stands to the call.
func (a *Attempt) match(o *Operation) (best match) {
	for _, id := range slices.Concat(a.ids, a.format1) {
		best = max(best, id.match(o.state.identity, a.Tool.Duplicates.ByAll), id.match(o.replayedAs, a.Tool.Duplicates.ByAll))
	}
	return best
}

// window is how long the operation's success makes this call a suspected duplicate.
func (a *Attempt) window(o *Operation) time.Duration {
	return max(a.Tool.Duplicates.Window, o.window())
}

func (a *Attempt) history(ctx context.Context, view chain.View, now time.Time) (h history, err error) {
	if h.keyed, err = a.keyHolder(ctx, view, now); err != nil {
		return h, err
	}
	if err := a.journal.knowByArguments(h.keyed); err != nil {
		return h, err
	}
	recent, older, err := recentUnder(ctx, view, a.digests())
	if err != nil {
		return h, err
	}
	for _, o := range recent {
		if o.Status().open() {
			h.open = append(h.open, o)
		}
		until := o.record.Time.Add(a.window(o))
		if !o.state.narrowsLike(a.ids[0]) {
			older.add(siblings{MixedUntil: later(until, o.state.ApprovedUntil)})
		}
		if o.window() > a.Tool.Duplicates.Window {
			older.add(siblings{LongerMillis: o.state.WindowMillis, LongerUntil: until})
		}
	}
	digests := a.ownDigests()
	if h.siblings.Beside = idsOf(h.open); a.arrived.Before(older.MixedUntil.Add(ClockSlack)) {
		h.siblings.MixedUntil, digests = older.MixedUntil, distinct(slices.Concat(digests, a.digests()))
	}
	if a.arrived.Before(older.LongerUntil.Add(ClockSlack)) {
		h.siblings.LongerMillis, h.siblings.LongerUntil = older.LongerMillis, older.LongerUntil
	}
	for _, mark := range Marked(doneMark, digests) {
		if err := a.addSuccesses(ctx, view, mark, now, &h); err != nil {
			return h, err
		}
	}
	if h.repeat, err = a.earlierRepeat(ctx, view); err != nil {
		return h, err
	}
	h.locked, h.lockSeq, err = anyHeld(ctx, view, a.lockMarks)
	return h, err
}

// keyHolder returns the operation that the call's key is bound to. Of several customers' that may all be the call's, it prefers its retry.
func (a *Attempt) keyHolder(ctx context.Context, view chain.View, now time.Time) (holder *Operation, _ error) {
	bindings, err := a.key().find(ctx, view, keyMark)
	for _, binding := range bindings {
		o, err := a.journal.holderBy(ctx, view, &binding.Record, now)
		if err != nil {
			return nil, err
		}
		if o != nil && (holder == nil || a.match(o) > a.match(holder)) {
			holder = o
		}
	}
	return holder, err
}

// holderBy returns the operation that a record binds a key to, unless that is over. A key outlives
// its time while that operation is open, and has that time again once it is settled.
func (j *Journal) holderBy(ctx context.Context, view chain.View, binding *chain.Record, now time.Time) (*Operation, error) {
	o, err := load(ctx, view, binding.OperationID)
	if o == nil || o.Status().hadNoEffect() {
		return nil, err
	}
	lastUse := binding.Time
	if binding.Event == chain.Replayed {
		// A replay's digests are under its own secret and catalog, which may outlast the intent's.
		replay, err := stateOf(*binding)
		if err != nil {
			return nil, err
		}
		o.replayedAs, o.replayedAt, lastUse = replay.identity, binding.Time, lastUse.Add(j.unrecordedUse())
	}
	if !o.Status().open() && now.Sub(lastUse) > j.keyTTL && now.Sub(o.record.Time) > j.keyTTL && now.After(o.state.ApprovedUntil) {
		return nil, nil
	}
	return o, nil
}

// recentUnder returns each digest's newest operation and those beside it, as they
// now stand. Any operation that is open under one of the digests is among them.
func recentUnder(ctx context.Context, view chain.View, digests []string) (recent []*Operation, older siblings, _ error) {
	var ids []string
	for _, mark := range Marked(callMark, digests) {
		intent, err := chain.Newest(ctx, view, mark)
		if err != nil {
			return nil, older, err
		}
		if intent == nil {
			continue
		}
		s, err := stateOf(*intent)
		if err != nil {
			return nil, older, err
		}
		ids = append(append(ids, intent.OperationID), s.Beside...)
		older.add(s.siblings)
	}
	if ids = distinct(ids); len(ids) == 0 {
		return nil, older, nil
	}
	if err := view.Fetch(ctx, Marked(operationMark, ids)...); err != nil {
		return nil, older, err
	}
	for _, id := range ids {
		o, err := load(ctx, view, id)
		if err != nil {
			return nil, older, err
		}
		if o != nil && overlap(o.state.digests(), digests) {
			recent = append(recent, o)
		}
	}
	return recent, older, nil
}

// addSuccesses notes the successes under a mark that are like the call, newest first.
// Usually the first is enough. It never reads back past the longest window.
func (a *Attempt) addSuccesses(ctx context.Context, view chain.View, mark string, now time.Time, h *history) error {
	longest := max(a.Tool.Duplicates.Window, time.Duration(h.siblings.LongerMillis)*time.Millisecond)
	reach := longest
	if a.Tool.Approval != nil {
		reach = max(reach, a.Tool.Approval.Expires)
	}
	for record, err := range view.Marked(ctx, mark) {
		if err != nil {
			return err
		}
		o, err := fromRecord(record)
		if err != nil {
			return err
		}
		enough := a.arrived.Sub(record.Time) > reach+ClockSlack
		if a.match(o) >= alike {
			if o, err = load(ctx, view, o.ID()); err != nil {
				return err
			}
			if o.Status() != Succeeded {
				continue
			}
			if h.success == nil || o.record.Seq > h.success.record.Seq {
				h.success = o
			}
			if h.approved == nil && a.match(o) == same && now.Before(o.state.ApprovedUntil) {
				h.approved = o
			}
			if a.window(o) > 0 {
				h.suspectUntil = later(h.suspectUntil, o.record.Time.Add(a.window(o)))
			}
			enough = enough || a.window(o) >= longest
		}
		if enough {
			break
		}
	}
	return nil
}

func (a *Attempt) earlierRepeat(ctx context.Context, view chain.View) (*Operation, error) {
	if a.Command.RepeatOf == "" {
		return nil, nil
	}
	// Calls that differ from each other may repeat one operation, if an edit lies between them and it.
	for intent, err := range view.Marked(ctx, repeatMark+a.Command.RepeatOf) {
		if err != nil {
			return nil, err
		}
		repeat, err := fromRecord(intent)
		if err != nil {
			return nil, err
		}
		if a.match(repeat) != same {
			continue
		}
		if repeat, err = load(ctx, view, repeat.ID()); repeat.Status() != Succeeded {
			return nil, err
		}
		return repeat, nil
	}
	return nil, nil
}

// anyHeld needs only each lock's newest record: the intent that took it, or the one that freed it.
func anyHeld(ctx context.Context, view chain.View, locks []string) (held bool, newest int64, _ error) {
	for _, lock := range locks {
		record, err := chain.Newest(ctx, view, lock)
		if err != nil {
			return false, 0, err
		}
		if record == nil {
			continue
		}
		o, err := fromRecord(*record)
		if err != nil {
			return false, 0, err
		}
		held, newest = held || o.Status().open(), max(newest, record.Seq)
	}
	return held, newest, nil
}

// laterHolder reports whether a write after the success held one of the call's locks, and may have changed things.
func (a *Attempt) laterHolder(ctx context.Context, view chain.View, success *Operation) (bool, error) {
	for _, lock := range a.lockMarks {
		// A lock's records alternate, so an intent comes just after the record that closed it.
		var closed string
		for record, err := range view.Marked(ctx, lock) {
			if err != nil {
				return false, err
			}
			if record.Seq <= success.record.Seq {
				break
			}
			if Status(record.Status).hadNoEffect() {
				closed = record.OperationID
			} else if record.OperationID != closed {
				return true, nil
			}
		}
	}
	return false, nil
}
