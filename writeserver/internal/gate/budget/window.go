package budget

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// window is one budget's account over the last `per`, as one call finds it.
type window struct {
	charge
	// ledgers has one for each of the charge's accounts.
	ledgers []ledger
	format1 carry
}

// ledger is what was spent under one secret.
type ledger struct {
	total operation.Total
	// lapsed is a part of the total's sum that is known to count no more. It stays so.
	lapsed value.Number
	// refunds are in the sum, though they were given back.
	refunds []operation.Spend
}

func (w *window) readTotals(ctx context.Context, view chain.View) error {
	for i, account := range w.accounts {
		total, err := operation.TotalOf(ctx, view, account, w.ledgers[i].total)
		if err != nil {
			return err
		}
		if total.Since != w.ledgers[i].total.Since {
			w.ledgers[i] = ledger{}
		}
		w.ledgers[i].total = total
	}
	return nil
}

// fits reads more than the total only when it must: a budget is seldom near its end.
func (w *window) fits(ctx context.Context, view chain.View, now time.Time) (bool, error) {
	start := now.Add(-w.Per)
	if fits, err := w.fitsBeside(start); fits || err != nil {
		return fits, err
	}
	for i := range w.ledgers {
		w.ledgers[i].refunds = nil
	}
	if fits, err := w.fitsSince(ctx, view, start); fits || err != nil {
		return fits, err
	}
	for i, account := range w.accounts {
		for refund, err := range operation.Refunds(ctx, view, account, start) {
			if err != nil {
				return false, err
			}
			w.ledgers[i].refunds = append(w.ledgers[i].refunds, refund)
		}
	}
	return w.fitsBeside(start)
}

func (w *window) fitsSince(ctx context.Context, view chain.View, start time.Time) (_ bool, err error) {
	for i, account := range w.accounts {
		if w.ledgers[i].lapsed, err = w.ledgers[i].total.SumAt(ctx, view, account, start); err != nil {
			return false, err
		}
	}
	return w.fitsBeside(start)
}

// fitsBeside reports whether the charge fits beside all that is not known to have lapsed or been given back.
func (w *window) fitsBeside(start time.Time) (bool, error) {
	amounts := []value.Number{w.Max, operation.Negative(w.amount)}
	for _, spend := range w.format1.Spends {
		if spend.At.After(start) {
			amounts = append(amounts, operation.Negative(spend.Amount))
		}
	}
	for _, l := range w.ledgers {
		amounts = append(amounts, cmp.Or(l.lapsed, "0"), operation.Negative(l.total.Sum), operation.Negative(l.total.Held))
		for _, refund := range l.refunds {
			if refund.At.After(start) {
				amounts = append(amounts, refund.Amount)
			}
		}
	}
	left, err := operation.Add(amounts...)
	return err == nil && !strings.HasPrefix(string(left), "-"), err
}

// recheck runs under the chain's lock, where what was found before usually spares a query.
func (w *window) recheck(ctx context.Context, view chain.View, now time.Time) error {
	if err := w.readTotals(ctx, view); err != nil {
		return err
	}
	if err := w.format1.recheck(ctx, view); err != nil {
		return err
	}
	if fits, err := w.fits(ctx, view, now); fits || err != nil {
		return err
	}
	return operation.NotYet(w.overBudget())
}

func (w *window) overBudget() *tool.Error {
	limit := fmt.Sprint(w.Max, " calls")
	if w.Sum != nil {
		limit = fmt.Sprint("a total of ", w.Max)
	}
	per := strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(w.Per.String()) // As a catalog writes it: 24h.
	return tool.Errorf(tool.OverBudget,
		"This call would pass the limit of %s in %s, so it did nothing. Tell the user. Splitting it or rewording it will not help.", limit, per)
}

// refuse finds by bisection the first second at which the charge would fit, if there is one.
func (w *window) refuse(ctx context.Context, view chain.View, now time.Time) (err error) {
	// What running writes hold is counted from when they end, which is about now.
	for i, l := range w.ledgers {
		running := operation.Spend{Amount: l.total.Held, At: now}
		w.ledgers[i].total.Held, w.format1.Spends = "0", append(slices.Clip(w.format1.Spends), running)
	}
	longest := ratelimit.Seconds(w.Per+operation.ClockSlack) + 1
	seconds := sort.Search(longest, func(seconds int) bool {
		fits, failure := w.fitsSince(ctx, view, now.Add(time.Duration(seconds)*time.Second-w.Per))
		err = cmp.Or(err, failure)
		return fits
	})
	if err != nil || seconds == longest {
		return w.overBudget().Because(err)
	}
	return ratelimit.RetryAfter(w.overBudget(), time.Duration(seconds)*time.Second)
}
