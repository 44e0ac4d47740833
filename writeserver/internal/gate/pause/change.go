package pause

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/postern-mcp/postern/internal/chain"
	stops "github.com/postern-mcp/postern/internal/pause"
)

// The statuses of a record about a pause.
const (
	Paused  = "paused"
	Resumed = "resumed"
	// Standing repeats a pause, so that its older records may be pruned.
	Standing = "standing"
)

const (
	// mostInForce keeps small what each write is checked against.
	mostInForce   = 200
	longestReason = 1000
	carryAfter    = 12 * time.Hour
)

// Refusal is why a change was not recorded, in words for the operator.
type Refusal string

func (r Refusal) Error() string { return string(r) }

var errNoChange = errors.New("the pauses are as they should be")

// Change is an operator's word.
type Change struct {
	Of stops.Selector
	// ID, if set, picks the pause to resume in place of Of.
	ID     int64
	Reason string
	By     chain.Caller
	// Notices are the marks of the webhooks that are owed the news.
	Notices []string
}

// Add pauses, and reports false if just those calls are paused already. No intent that it covers follows its record.
func Add(ctx context.Context, store Chain, c Change) (changed bool, _ error) {
	if err := c.Of.Check(); err != nil {
		return false, Refusal(err.Error())
	}
	return c.record(ctx, store, Paused, func(_ context.Context, _ chain.View, s *state, r *chain.Record) error {
		switch {
		case slices.ContainsFunc(s.InForce, func(p Pause) bool { return p.Is(c.Of) }):
			return errNoChange
		case len(s.InForce) >= mostInForce && c.Of.Kind != stops.All:
			return Refusal(fmt.Sprintf("%d pauses are in force, which is the most; resume some, or pause everything", len(s.InForce)))
		}
		p := Pause{ID: r.Seq, Selector: c.Of.Blinded(), Since: r.Time, By: c.By}
		s.InForce, s.Of, r.Marks = append(s.InForce, p), p.Selector, append(r.Marks, chain.PauseMark(p.ID))
		// So a search finds it, and an erasure of the caller takes the name.
		switch c.Of.Kind {
		case stops.Caller:
			r.Caller.Subject = c.Of.Name
		case stops.Client:
			r.Caller.Client = c.Of.Name
		case stops.Tool:
			r.Tool = c.Of.Name
		default:
		}
		return nil
	})
}

// Lift resumes, and reports false if there is no such pause.
func Lift(ctx context.Context, store Chain, c Change) (changed bool, _ error) {
	return c.record(ctx, store, Resumed, func(ctx context.Context, view chain.View, s *state, r *chain.Record) error {
		at := slices.IndexFunc(s.InForce, func(p Pause) bool { return p.ID == c.ID || (c.ID == 0 && p.Is(c.Of)) })
		if at < 0 {
			return errNoChange
		}
		last, err := newest(ctx, view, chain.PauseMark(s.InForce[at].ID))
		s.Of = s.InForce[at].Selector
		s.InForce = slices.Delete(s.InForce, at, at+1)
		share(r, last, chain.CallerPart)
		return err
	})
}

func (c Change) record(ctx context.Context, store Chain, status string, edit editor) (bool, error) {
	switch {
	case strings.TrimSpace(c.Reason) == "":
		return false, Refusal("say why")
	case utf8.RuneCountInString(c.Reason) > longestReason:
		return false, Refusal(fmt.Sprintf("the reason is over %d characters; shorten it", longestReason))
	}
	notices := slices.DeleteFunc(slices.Clone(c.Notices), func(mark string) bool { return mark == "" })
	return relist(ctx, store, chain.Record{Event: chain.Pause, Status: status, Reason: c.Reason, Marks: notices}, &c.By, edit)
}

// editor changes the list and its record, under the chain's lock.
type editor func(ctx context.Context, view chain.View, s *state, r *chain.Record) error

func relist(ctx context.Context, store Chain, record chain.Record, by *chain.Caller, edit editor) (changed bool, _ error) {
	record.Marks = append(record.Marks, Mark)
	_, err := store.Append(ctx, chain.Entry{Record: record, Reads: []string{Mark}, Guard: func(ctx context.Context, view chain.View, r *chain.Record) error {
		l, err := read(ctx, view)
		if err != nil {
			return err
		}
		s := state{InForce: l.inForce, Operator: by}
		err = edit(ctx, view, &s, r)
		r.State = s.encode()
		return err
	}})
	if errors.Is(err, errNoChange) {
		return false, nil
	}
	return err == nil, err
}

// share refers to parts and copies none, so that an erasure leaves no name behind.
func share(r *chain.Record, from chain.Record, parts ...chain.Part) {
	r.Tool, r.Parts = from.Tool, map[chain.Part]chain.Ref{}
	for _, part := range parts {
		if ref, has := from.Parts[part]; has {
			r.Parts[part] = ref
		}
	}
}

// Carry repeats what has grown old by now, so that no pause holds up a prune, or loses its reason to one.
func Carry(ctx context.Context, store Chain, now time.Time) error {
	view, err := store.View(ctx, Mark)
	if err != nil {
		return err
	}
	l, err := read(ctx, view)
	isOld := func(r chain.Record) bool { return now.Sub(r.Time) > carryAfter }
	if err != nil || l == neverPaused {
		return err
	}
	if len(l.inForce) == 0 && isOld(l.record) {
		_, err = relist(ctx, store, chain.Record{Event: chain.Heartbeat}, nil, func(context.Context, chain.View, *state, *chain.Record) error { return nil })
		return err
	}
	for _, p := range l.inForce {
		seen, err := newest(ctx, view, chain.PauseMark(p.ID))
		if err == nil && isOld(seen) {
			_, err = relist(ctx, store, chain.Record{Event: chain.Pause, Status: Standing, Marks: []string{chain.PauseMark(p.ID)}}, nil,
				func(ctx context.Context, view chain.View, s *state, r *chain.Record) error {
					last, err := newest(ctx, view, chain.PauseMark(p.ID))
					if err == nil && (last.Seq > seen.Seq || !slices.ContainsFunc(s.InForce, func(q Pause) bool { return q.ID == p.ID })) {
						return errNoChange
					}
					s.Of = p.Selector
					share(r, last, chain.CallerPart, chain.ReasonPart)
					return err
				})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
