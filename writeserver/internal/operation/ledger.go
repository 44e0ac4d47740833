package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/tool"
)

const (
	// ledgersKept bounds the cache. A ledger that is dropped is read from the chain again.
	ledgersKept = 4096
	// clockSlack is how far the times of records may run against their order.
	clockSlack = time.Minute
)

// ledger is what the chain shows as spent from one account, up to a record. It
// is never changed once built, and shares its entries with the one that it grew
// from. The cache holds only ledgers of committed records, so under the chain's
// lock only the newest few have to be read.
type ledger struct {
	through int64
	newest  *entry
	// ceiling sums every entry, whether or not it still counts. A charge that fits
	// beside it is let through without a look at them.
	ceiling apd.Decimal
	// tidied is how many entries it had when they last all counted.
	entries, tidied int
}

// entry overrides the older ones of its operation.
type entry struct {
	spend
	older *entry
}

type spend struct {
	operation string
	at        time.Time
	// amount is zero once it is given back, and never negative.
	amount *apd.Decimal
}

type ledgerKey struct {
	account string
	per     time.Duration
}

// ledgerOf brings the cached ledger up to the view.
func (k *Keeper) ledgerOf(ctx context.Context, view audit.View, charge Charge, now time.Time) (ledger, error) {
	account, start := charge.account(), now.Add(-charge.Per-clockSlack)
	l, _ := k.ledgers.Get(ledgerKey{account, charge.Per})
	known := l.through
	var newer []spend
	for record, err := range view.Marked(ctx, budgetMark+account) {
		if err != nil {
			return ledger{}, err
		}
		if record.Seq <= known || record.Time.Before(start) {
			break
		}
		s, err := spendOf(record, account)
		if err != nil {
			return ledger{}, err
		}
		newer, l.through = append(newer, s), max(l.through, record.Seq)
	}
	l, err := l.with(newer)
	if err != nil || (l.entries <= 2*l.tidied && l.surelyFits(charge)) {
		return l, err
	}
	counted := l.since(start)
	return ledger{through: l.through, tidied: len(counted)}.with(counted)
}

func spendOf(record audit.Record, account string) (spend, error) {
	o, err := fromRecord(record)
	if err != nil {
		return spend{}, err
	}
	amount, ok := o.state.Charges[account].Decimal()
	if !ok {
		return spend{}, fmt.Errorf("record %d has no amount for its budget", record.Seq)
	}
	if o.Status().hadNoEffect() {
		amount = new(apd.Decimal)
	}
	return spend{operation: o.ID(), at: o.state.Began, amount: amount}, nil
}

// with adds spends, which come newest first.
func (l ledger) with(spends []spend) (ledger, error) {
	sums, ceiling := apd.MakeErrDecimal(&apd.BaseContext), new(apd.Decimal).Set(&l.ceiling)
	for _, s := range slices.Backward(spends) {
		l.newest = &entry{s, l.newest}
		sums.Add(ceiling, ceiling, s.amount)
	}
	l.ceiling, l.entries = *ceiling, l.entries+len(spends)
	return l, sums.Err()
}

// since returns what counts of the operations that began after start, newest first.
func (l ledger) since(start time.Time) []spend {
	var counted []spend
	seen := make(map[string]bool, l.entries)
	for e := l.newest; e != nil; e = e.older {
		if !seen[e.operation] && !e.amount.IsZero() && e.at.After(start) {
			counted = append(counted, e.spend)
		}
		seen[e.operation] = true
	}
	return counted
}

func (l ledger) surelyFits(charge Charge) bool {
	over, err := excess(charge, spend{amount: &l.ceiling})
	return err == nil && over.Sign() <= 0
}

// excess is how far the charge and the spends together pass the budget.
func excess(charge Charge, spends ...spend) (*apd.Decimal, error) {
	over, amountOK := charge.Amount.Decimal()
	most, mostOK := charge.Max.Decimal()
	if !amountOK || !mostOK {
		return nil, errors.New("a budget's amount is not a number")
	}
	sums := apd.MakeErrDecimal(&apd.BaseContext)
	sums.Sub(over, over, most)
	for _, s := range spends {
		sums.Add(over, over, s.amount)
	}
	return over, sums.Err()
}

// refuse returns nil if the charge fits.
func (l ledger) refuse(charge Charge, now time.Time) *tool.Error {
	if l.surelyFits(charge) {
		return nil
	}
	counted := l.since(now.Add(-charge.Per))
	over, err := excess(charge, counted...)
	if err != nil {
		return tool.AsError(err)
	}
	if over.Sign() <= 0 {
		return nil
	}
	refusal := tool.Errorf(tool.OverBudget,
		"This call would pass the limit of %s in %s, so it did nothing. Tell the user. Splitting it or rewording it will not help.", charge.Limit, charge.Per)
	slices.SortFunc(counted, func(a, b spend) int { return a.at.Compare(b.at) })
	sums := apd.MakeErrDecimal(&apd.BaseContext)
	for _, s := range counted {
		if sums.Sub(over, over, s.amount).Sign() <= 0 {
			return ratelimit.RetryAfter(refusal, s.at.Add(charge.Per).Sub(now))
		}
	}
	return refusal
}
