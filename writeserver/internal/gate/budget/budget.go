// Package budget bounds how often tools are called, or how much their calls add up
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
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Gate is the gate of `budget`. Its zero value is ready.
type Gate struct{ carrying singleflight.Group }

// charge is what one call takes from one budget.
type charge struct {
	catalog.Budget
	// accounts has the account's name under each secret. The first is charged, and all count.
	accounts []string
	amount   value.Number
	// tool and whose are what format 1 named the account by, beside the sum.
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
		for _, account := range c.accounts {
			permit.Reads = append(permit.Reads, operation.TotalMark(account))
		}
		permit.Reads = append(permit.Reads, c.format1Reads()...)
		if !c.ByAll {
			permit.Keep = max(permit.Keep, a.Tool.Plan.Longest+c.Per)
		}
	}
	var windows []*window
	err = a.Ask(ctx, func(ctx context.Context, store operation.Chain) (err error) {
		for err = errCarried; errors.Is(err, errCarried); {
			windows, err = g.open(ctx, a, store, charges, permit.Reads)
		}
		return err
	})
	permit.Charges = map[string]operation.Charge{}
	for _, w := range windows {
		permit.Charges[w.accounts[0]] = operation.Charge{Amount: w.amount, Total: &w.ledgers[0].total}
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
		w, now := &window{charge: c, ledgers: make([]ledger, len(c.accounts))}, a.Now()
		if err := w.readTotals(ctx, view); err != nil {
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
		if budget.By != nil {
			in := a.Command.Input
			in.Arguments = a.Tool.Args.OneSpelling(in.Arguments)
			var err error
			if c.whose, err = budget.Whose(ctx, in.Vars()); err != nil {
				return nil, err
			}
		} else if !budget.ByAll {
			c.whose = value.String(a.Command.Caller.Principal())
		}
		if budget.Sum != nil {
			v, err := budget.Sum.Optional(ctx, a.Command.Vars())
			c.amount, _ = v.(value.Number)
			if amount, ok := c.amount.Decimal(); !ok || amount.Sign() < 0 {
				return nil, tool.Errorf(tool.OverBudget, "The amount of this call is negative or missing, so it cannot be counted against its limit and did nothing. Check the arguments.").Because(err)
			}
		}
		c.accounts = c.accountsUnder(a.Secrets())
		charges = append(charges, c)
	}
	return charges, nil
}

// accountsUnder names what is counted, and for whom. A tool's own budgets that differ only in their bounds
// share an account. No erasure takes its name from the chain, so one that is somebody's is a keyed digest.
func (c charge) accountsUnder(secrets keyring.Ring) []string {
	what := value.List{value.String(c.tool), value.String(c.Counts)}
	if c.Name != "" {
		what = value.List{value.String(c.Name), value.Bool(c.Sum != nil)}
	} else if c.By != nil {
		what = append(what, value.String(c.CountsBy))
	}
	if c.ByAll {
		return []string{plainDigest(what)}
	}
	return secrets.Digests("account", string(value.JSON(what)), string(value.JSON(c.whose)))
}

func plainDigest(v value.Value) string {
	sum := sha256.Sum256(value.JSON(v))
	return hex.EncodeToString(sum[:16])
}
