// Package budget bounds how often a tool is called, or how much its calls add up
// to, within a window. It answers from the chain's running totals, so the cost
// of a call does not depend on how many came before it.
package budget

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Gate is the gate of `budget`. Its zero value is ready.
type Gate struct{ carrying singleflight.Group }

// charge is what one call takes from one budget.
type charge struct {
	catalog.Budget
	account string
	amount  value.Number
	// tool and whose are what the account is named by, beside the sum.
	tool  string
	whose value.Value
}

// Check implements gate.Gate. It comes before an approval, so that nobody is asked about a call that cannot be paid for.
func (g *Gate) Check(ctx context.Context, a *operation.Attempt) (permit operation.Permit, _ error) {
	charges, err := chargesOf(ctx, a)
	if err != nil || len(charges) == 0 {
		return permit, err
	}
	for _, c := range charges {
		permit.Reads = append(append(permit.Reads, operation.TotalMark(c.account)), c.format1Reads()...)
	}
	var windows []*window
	err = a.Ask(ctx, func(ctx context.Context, store operation.Chain) (err error) {
		for err = errCarried; errors.Is(err, errCarried); {
			windows, err = g.open(ctx, a, store, charges, permit.Reads)
		}
		return err
	})
	permit.Charges = map[string]value.Number{}
	for _, w := range windows {
		permit.Charges[w.account] = w.amount
		permit.Reads = append(permit.Reads, w.format1.marks...)
	}
	permit.Recheck = func(ctx context.Context, view chain.View, now time.Time) error {
		for _, w := range windows {
			if err := w.recheck(ctx, view, now); err != nil {
				return err
			}
		}
		return nil
	}
	return permit, err
}

// open returns each charge's window, or the refusal of the first that does not fit.
func (g *Gate) open(ctx context.Context, a *operation.Attempt, store operation.Chain, charges []charge, reads []string) (windows []*window, _ error) {
	view, err := store.View(ctx, reads...)
	if err != nil {
		return nil, err
	}
	for _, c := range charges {
		w, now := &window{charge: c}, a.Now()
		if w.total, err = operation.TotalOf(ctx, view, c.account); err != nil {
			return nil, err
		}
		if w.format1, err = g.carried(ctx, store, view, w, now); err != nil {
			return nil, err
		}
		fits, err := w.fits(ctx, view, now)
		if err != nil {
			return nil, err
		}
		if !fits {
			return nil, w.refuse(ctx, view, now)
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func chargesOf(ctx context.Context, a *operation.Attempt) (charges []charge, _ error) {
	for _, budget := range a.Tool.Budgets {
		c := charge{Budget: budget, amount: "1", tool: a.Tool.Name}
		if !budget.ByAll {
			c.whose = value.String(a.Command.Caller.Principal())
		}
		if budget.Sum != nil {
			v, err := budget.Sum.Optional(ctx, a.Command.Vars())
			c.amount, _ = v.(value.Number)
			if amount, ok := c.amount.Decimal(); !ok || amount.Sign() < 0 {
				return nil, tool.Errorf(tool.OverBudget, "The amount of this call is negative or missing, so it cannot be counted against its limit and did nothing. Check the arguments.").Because(err)
			}
		}
		c.account = accountOf(c.tool, c.whose, budget.Counts)
		charges = append(charges, c)
	}
	return charges, nil
}

// accountOf names what is counted, and for whom. Budgets that differ only in their
// bounds share one. It is under no secret, so that rotating one resets no budget.
func accountOf(toolName string, whose value.Value, summed string) string {
	var counts value.Value
	if summed != "" {
		counts = value.String(summed)
	}
	sum := sha256.Sum256(value.JSON(value.List{value.String(toolName), whose, counts}))
	return hex.EncodeToString(sum[:16])
}
