// Package pause keeps the write server's pauses in the chain.
//
// Each record about a pause lists all that are then in force, so the newest alone
// decides a call. The list is signed, and cannot be erased. A caller's name and
// the reason are parts of the pause's own record, and no decision needs them.
package pause

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	stops "github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/tool"
)

// Mark is on each record that lists the pauses in force.
const Mark = chain.PausesMark

// Chain is the part of the audit chain that pauses use.
type Chain interface {
	Append(ctx context.Context, entry chain.Entry) (chain.Record, error)
	View(ctx context.Context, reads ...string) (chain.View, error)
	Load(ctx context.Context, record *chain.Record, parts ...chain.Part) error
}

// Pause stops the calls that its Selector picks.
type Pause struct {
	// ID numbers the record that made it.
	ID             int64 `json:"id"`
	stops.Selector `json:",inline"`
	Since          time.Time    `json:"since"`
	By             chain.Caller `json:"by"`
	// Reason is never signed.
	Reason string `json:"reason,omitzero"`
}

const stateVersion = 1

type state struct {
	Version int     `json:"v"`
	InForce []Pause `json:"in_force"`
	// Of and Operator say what was paused or resumed, and by whom.
	Of       stops.Selector `json:"of,omitzero"`
	Operator *chain.Caller  `json:"operator,omitzero"`
}

func (s state) encode() []byte {
	s.Version = stateVersion
	encoded, _ := json.Marshal(&s, jsontext.AllowInvalidUTF8(true)) // Strings and times in range always encode.
	return encoded
}

func stateOf(r chain.Record) (s state, _ error) {
	if json.Unmarshal(r.State, &s) != nil || s.Version != stateVersion || slices.ContainsFunc(s.InForce, func(p Pause) bool { return p.Check() != nil }) {
		return s, fmt.Errorf("audit record %d is damaged, or was written by a newer Postern: run `postern audit verify`, or upgrade this replica", r.Seq)
	}
	return s, nil
}

// newest returns the zero record if none has the mark.
func newest(ctx context.Context, view chain.View, mark string) (chain.Record, error) {
	record, err := chain.Newest(ctx, view, mark)
	if record == nil {
		return chain.Record{}, err
	}
	return *record, nil
}

// listing is the newest record with Mark, decoded.
type listing struct {
	record  chain.Record
	inForce []Pause
}

var neverPaused = &listing{}

func read(ctx context.Context, view chain.View) (*listing, error) {
	record, err := newest(ctx, view, Mark)
	if record.Seq == 0 || err != nil {
		return neverPaused, err
	}
	s, err := stateOf(record)
	return &listing{record, s.InForce}, err
}

func (l *listing) refusal(t *catalog.Tool, by tool.Caller) *tool.Error {
	for _, p := range l.inForce {
		if p.Covers(t, by) {
			return p.Refusal()
		}
	}
	return nil
}

// Checker checks calls, and decodes the pauses only when they have changed. The zero Checker is ready.
type Checker struct{ last atomic.Pointer[listing] }

func (c *Checker) read(ctx context.Context, view chain.View) (*listing, error) {
	if l := c.last.Load(); l != nil && view.IsNewest(Mark, l.record.Seq, l.record.State) {
		return l, nil
	}
	l, err := read(ctx, view)
	if err == nil {
		c.last.Store(l)
	}
	return l, err
}

// Refusal is nil if no pause in the view covers the call. The view should have read Mark.
func (c *Checker) Refusal(ctx context.Context, view chain.View, t *catalog.Tool, by tool.Caller) (*tool.Error, error) {
	l, err := c.read(ctx, view)
	if err != nil {
		return nil, err
	}
	return l.refusal(t, by), nil
}

// Count returns how many pauses are in force, and the number of the record that says so.
func (c *Checker) Count(ctx context.Context, store Chain) (count int, seq int64, _ error) {
	view, err := store.View(ctx, Mark)
	if err != nil {
		return 0, 0, err
	}
	l, err := c.read(ctx, view)
	return len(l.inForce), l.record.Seq, err
}

// List returns the pauses in force, oldest first, with their reasons and their callers' names unless those are erased.
func List(ctx context.Context, store Chain) ([]Pause, error) {
	view, err := store.View(ctx, Mark)
	if err != nil {
		return nil, err
	}
	l, err := read(ctx, view)
	if err != nil {
		return nil, err
	}
	for i, p := range l.inForce {
		record, err := newest(ctx, view, chain.PauseMark(p.ID))
		if err == nil {
			err = store.Load(ctx, &record, chain.CallerPart, chain.ReasonPart)
		}
		if err != nil {
			return nil, err
		}
		l.inForce[i].Selector, l.inForce[i].Reason = named(p.Selector, record), record.Reason
	}
	return l.inForce, nil
}

// named undoes the blinding, if the record still has the name.
func named(s stops.Selector, r chain.Record) stops.Selector {
	if plain := (stops.Selector{Kind: stops.Caller, Name: r.Caller.Subject}); s.Is(plain) {
		return plain
	}
	return s
}

// ChangeIn returns what a record paused or resumed, and who did. It names a caller if that part is loaded.
func ChangeIn(r chain.Record) (of stops.Selector, by *chain.Caller, _ error) {
	s, err := stateOf(r)
	return named(s.Of, r), s.Operator, err
}
