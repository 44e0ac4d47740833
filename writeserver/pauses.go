package writeserver

import (
	"cmp"
	"context"
	"time"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
	stops "github.com/postern-mcp/postern/internal/pause"
	"github.com/postern-mcp/postern/writeserver/internal/gate/pause"
	"github.com/postern-mcp/postern/writeserver/internal/notify"
)

// Selector picks calls by a Kind, which is caller, client, tool, service or all, and a Name. A caller's is a subject or an email address.
type Selector struct {
	Kind string `json:"kind"`
	Name string `json:"name,omitzero"`
}

func (s Selector) String() string { return s.internal().String() }

func (s Selector) internal() stops.Selector {
	return stops.Selector{Kind: stops.Kind(s.Kind), Name: s.Name}
}

// PauseInForce is a Selector, with who paused it, when and why. Once a caller's name is erased, its Kind is caller_digest.
type PauseInForce struct {
	// ID numbers the record that made it.
	ID int64 `json:"id"`
	Selector
	Since  time.Time    `json:"since"`
	By     audit.Caller `json:"by"`
	Reason string       `json:"reason,omitzero"`
}

// PauseChange is an operator's word to pause or to resume.
type PauseChange struct {
	Of     Selector
	Reason string
	// Operator is recorded as given.
	Operator audit.Caller
	// NotifyURL may be the `write.url` of servers with a webhook. Those that have lately recorded their catalog are told in any case.
	NotifyURL string
}

// Pause records a pause in a chain that can sign. Once it returns, no replica records an intent
// that the pause covers. It reports false if just those calls were paused already.
func Pause(ctx context.Context, c *audit.Chain, change PauseChange) (changed bool, _ error) {
	return pause.Add(ctx, (*chain.Chain)(c), change.owing(ctx, c))
}

// Resume lifts the pause with the same Selector, and reports false if there is none.
func Resume(ctx context.Context, c *audit.Chain, change PauseChange) (changed bool, _ error) {
	return pause.Lift(ctx, (*chain.Chain)(c), change.owing(ctx, c))
}

// Pauses returns those in force, oldest first.
func Pauses(ctx context.Context, c *audit.Chain) ([]PauseInForce, error) {
	listed, err := pause.List(ctx, (*chain.Chain)(c))
	inForce := make([]PauseInForce, len(listed))
	for i, p := range listed {
		inForce[i] = PauseInForce{ID: p.ID, Selector: Selector{string(p.Kind), p.Name}, Since: p.Since, By: p.By, Reason: p.Reason}
	}
	return inForce, err
}

func (p PauseChange) owing(ctx context.Context, c *audit.Chain) pause.Change {
	var own string
	if p.NotifyURL != "" {
		own = notify.ChannelOf(p.NotifyURL).OwedMark()
	}
	return pause.Change{Of: p.Of.internal(), Reason: p.Reason, By: p.Operator, Notices: noticeMarks(ctx, (*chain.Chain)(c), own)}
}

func pauseMessage(r chain.Record) (notify.Message, error) {
	of, by, err := pause.ChangeIn(r)
	m := notify.Message{Type: "calls.paused", Text: "An operator has paused writes."}
	if r.Status == pause.Resumed {
		m = notify.Message{Type: "calls.resumed", Text: "An operator has lifted a pause."}
	}
	by = cmp.Or(by, &chain.Caller{})
	m.Fields = []notify.Field{{Name: "of", Value: of.String()}, {Name: "reason", Value: r.Reason}, {Name: "operator", Value: cmp.Or(by.Email, by.Subject)}}
	return m, err
}
