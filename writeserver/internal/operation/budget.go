package operation

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Charge is what a call takes from one budget.
type Charge struct {
	// Account names what is counted, and for whom. Budgets that differ only in their bounds share one.
	Account     string
	Amount, Max value.Number
	Per         time.Duration
	// Limit words the budget for a model: "20 calls".
	Limit string
}

// account is under no secret, so that rotating one resets no budget.
func (c Charge) account() string {
	sum := sha256.Sum256([]byte(c.Account))
	return hex.EncodeToString(sum[:16])
}

const (
	// ledgersKept bounds the cache. A ledger that is dropped is read from the chain again.
	ledgersKept = 4096
	// clockSlack is how far the times of records may run against their order.
	clockSlack = time.Minute
)

// ledger is what the chain shows as spent from one account, up to a record. It
// is never changed once built. The cache holds only ledgers of committed
// records, so under the chain's lock only the newest few have to be read.
type ledger struct {
	through int64
	spends  map[string]spend // by operation
}

type spend struct {
	at     time.Time
	amount *apd.Decimal
}

type ledgerKey struct {
	account string
	per     time.Duration
}

// CheckBudgets refuses a call that could not be paid for now, before anyone is asked to approve it.
func (a *Attempt) CheckBudgets(ctx context.Context, charges []Charge) error {
	if len(charges) == 0 {
		return nil
	}
	return a.Ask(ctx, func(ctx context.Context, chain Chain) error {
		view, err := chain.View(ctx, Terms{Charges: charges}.marks()...)
		if err != nil {
			return err
		}
		for _, charge := range charges {
			spent, err := a.ledgerOf(ctx, view, charge, time.Now())
			if err != nil {
				return err
			}
			a.ledgers.Add(ledgerKey{charge.account(), charge.Per}, spent)
			if refusal := spent.refuse(charge, time.Now()); refusal != nil {
				return refusal
			}
		}
		return nil
	})
}

// ledgerOf brings the cached ledger up to the view. Of each operation, the newest record counts.
func (k *Keeper) ledgerOf(ctx context.Context, view audit.View, charge Charge, now time.Time) (ledger, error) {
	account, start := charge.account(), now.Add(-charge.Per-clockSlack)
	known, _ := k.ledgers.Get(ledgerKey{account, charge.Per})
	var newer []*Operation
	for record, err := range view.Marked(ctx, budgetMark+account) {
		if err != nil {
			return ledger{}, err
		}
		if record.Seq <= known.through || record.Time.Before(start) {
			break
		}
		o, err := fromRecord(record)
		if err != nil {
			return ledger{}, err
		}
		newer = append(newer, o)
	}
	if len(newer) == 0 {
		return known, nil
	}
	l := ledger{through: newer[0].record.Seq, spends: map[string]spend{}}
	maps.Copy(l.spends, known.spends)
	for _, o := range slices.Backward(newer) {
		amount, ok := o.state.Charges[account].Decimal()
		if !ok {
			return ledger{}, fmt.Errorf("record %d has no amount for its budget", o.record.Seq)
		}
		if l.spends[o.ID()] = (spend{at: o.state.Began, amount: amount}); o.Status().hadNoEffect() {
			delete(l.spends, o.ID())
		}
	}
	maps.DeleteFunc(l.spends, func(_ string, s spend) bool { return s.at.Before(start) })
	return l, nil
}

// refuse returns nil if the charge fits.
func (l ledger) refuse(charge Charge, now time.Time) *tool.Error {
	over, amountOK := charge.Amount.Decimal()
	most, mostOK := charge.Max.Decimal()
	if !amountOK || !mostOK {
		return tool.AsError(errors.New("a budget's amount is not a number"))
	}
	sums := apd.MakeErrDecimal(&apd.BaseContext)
	sums.Sub(over, over, most)
	var counted []spend
	for _, s := range l.spends {
		if now.Sub(s.at) < charge.Per {
			counted = append(counted, s)
			sums.Add(over, over, s.amount)
		}
	}
	if sums.Err() != nil {
		return tool.AsError(sums.Err())
	}
	if over.Sign() <= 0 {
		return nil
	}
	refusal := tool.Errorf(tool.OverBudget,
		"This call would pass the limit of %s in %s, so it did nothing. Tell the user. Splitting it or rewording it will not help.", charge.Limit, charge.Per)
	slices.SortFunc(counted, func(a, b spend) int { return a.at.Compare(b.at) })
	for _, s := range counted {
		if sums.Sub(over, over, s.amount).Sign() <= 0 {
			refusal.Details = fmt.Appendf(nil, `{"retry_after":%d}`, int(math.Ceil(s.at.Add(charge.Per).Sub(now).Seconds())))
			break
		}
	}
	return refusal
}
