package operation

import (
	"context"
	"errors"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Terms is what a call's gates let it run on. The intent uses it all up, or is not recorded.
type Terms struct {
	Charges []Charge
	Permits []Permit
}

// Permit is something that lets one intent through, such as an approval.
type Permit struct {
	// Marks go on the intent, which is how the permit is seen to be spent.
	Marks []string
	// Valid runs under the chain's lock.
	Valid func(ctx context.Context, view audit.View, now time.Time) (bool, error)
}

func (t Terms) marks() []string {
	var marks []string
	for _, permit := range t.Permits {
		marks = append(marks, permit.Marks...)
	}
	for _, charge := range t.Charges {
		marks = append(marks, budgetMark+charge.account())
	}
	return marks
}

func (t Terms) amounts() map[string]value.Number {
	amounts := map[string]value.Number{}
	for _, charge := range t.Charges {
		amounts[charge.account()] = charge.Amount
	}
	return amounts
}

// honour checks the terms again under the chain's lock. What it refuses goes
// back through the gates, which find the same records and word the answer.
func (a *Attempt) honour(ctx context.Context, view audit.View, terms Terms, now time.Time) error {
	for _, permit := range terms.Permits {
		valid, err := permit.Valid(ctx, view, now)
		if err != nil {
			return err
		}
		if !valid {
			return notYet{tool.Errorf(tool.Stale, "What let this call through its checks changed just now, so it did nothing. Send it again.")}
		}
	}
	for _, charge := range terms.Charges {
		spent, err := a.ledgerOf(ctx, view, charge, now)
		if err != nil {
			return err
		}
		if refusal := spent.refuse(charge, now); refusal != nil {
			return notYet{refusal}
		}
	}
	return nil
}

// Unanswered is for a gate's own append. It sends the call back to the look-up
// if a twin has come since, which may be what spent the call's approval.
func (a *Attempt) Unanswered(ctx context.Context, view audit.View, now time.Time) error {
	_, err := a.unanswered(ctx, view, now)
	return err
}

// unanswered also reports whether a lock stands in the way of a call that could otherwise run.
func (a *Attempt) unanswered(ctx context.Context, view audit.View, now time.Time) (locked bool, _ error) {
	h, err := a.history(ctx, view, now)
	if err != nil {
		return false, err
	}
	if replay, refusal := a.decide(h, now); replay != nil || refusal != nil {
		return false, notYet{inProgress(nil)}
	}
	return h.locked, nil
}

// Ask runs a gate's own requests to the chain, within the time that a store
// has. Any error but a refusal or a wait is worded as that store's fault.
func (a *Attempt) Ask(ctx context.Context, ask func(ctx context.Context, chain Chain) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := ask(ctx, a.chain)
	if _, refusal := err.(*tool.Error); err == nil || refusal { //nolint:errorlint // A refusal comes bare.
		return err
	}
	return unlessWaiting(err)
}

// UnlessAnswered returns a gate's refusal, unless a twin has come since the
// look-up. The twin may be what spent the budget or changed the preview, and
// the call is then owed its result.
func (a *Attempt) UnlessAnswered(ctx context.Context, refusal error) error {
	err := a.Ask(ctx, func(ctx context.Context, chain Chain) error {
		view, err := chain.View(ctx, a.reads()...)
		if err != nil {
			return err
		}
		return a.Unanswered(ctx, view, time.Now())
	})
	if _, answered := errors.AsType[notYet](err); answered {
		return err
	}
	return refusal
}

// Record starts a gate's own record about the call.
func (a *Attempt) Record() audit.Record { return a.record("", "") }
