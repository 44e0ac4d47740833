package operation

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
)

// A budget's account is a running total in the chain. An intent holds its charge.
// The record that ends the run lets it go, or adds it to the sum under the time.
// What was spent since any moment is then the difference of two sums.
const (
	totalMark  = "total:"  // each record that changes the account's total
	spentMark  = "spent:"  // each that adds to its sum, by account and time
	refundMark = "refund:" // an unknown write that turned out to have had no effect
)

// Total is an account as one record leaves it.
type Total struct {
	// Held is the charges of the writes that are running, and Sum those of all that may have had an effect.
	Held value.Number `json:"held"`
	Sum  value.Number `json:"sum"`
	// At is when Sum last grew. It never goes back, whatever the clocks do.
	At time.Time `json:"at,omitzero"`
	// Since numbers the account's first record. Sums compare only if it is the same: a pruned account starts again.
	Since int64 `json:"since"`

	// seq and state are those of the record that it was read from.
	seq   int64
	state []byte
}

// Charge is what a call takes from an account.
type Charge struct {
	Amount value.Number
	// Total is the account as the gate last read it.
	Total *Total
}

// Spend is an amount, and when it was added to a sum.
type Spend struct {
	Amount value.Number `json:"amount"`
	At     time.Time    `json:"at,omitzero"`
}

// TotalMark is the mark that TotalOf reads.
func TotalMark(account string) string { return totalMark + account }

// TotalOf returns how an account stands. That is last, if no record has changed it since.
func TotalOf(ctx context.Context, view chain.View, account string, last Total) (Total, error) {
	if view.IsNewest(totalMark+account, last.seq, last.state) {
		return last, nil
	}
	record, err := chain.Newest(ctx, view, totalMark+account)
	if record == nil {
		return Total{Held: "0", Sum: "0"}, err
	}
	s, err := stateOf(*record)
	return s.Totals[account].in(*record), err
}

func (t Total) in(record chain.Record) Total {
	t.seq, t.state = record.Seq, record.State
	return t
}

// SumAt returns what the account's sum was at a time. It reads one record, however many there are.
func (t Total) SumAt(ctx context.Context, view chain.View, account string, at time.Time) (value.Number, error) {
	if !t.At.After(at) {
		return t.Sum, nil
	}
	next, err := view.Next(ctx, spentMark+account+":", sortable(at))
	if next == nil {
		return t.Sum, err
	}
	s, err := stateOf(*next)
	if err != nil {
		return "", err
	}
	return Add(s.Totals[account].Sum, Negative(s.Charges[account].Amount))
}

// Refunds returns the spends that were given back since a time, newest first. They are still in the sum.
func Refunds(ctx context.Context, view chain.View, account string, since time.Time) iter.Seq2[Spend, error] {
	return func(yield func(Spend, error) bool) {
		for record, err := range view.Marked(ctx, refundMark+account) {
			var s state
			if err == nil {
				if record.Time.Before(since.Add(-ClockSlack)) {
					return
				}
				s, err = stateOf(record)
			}
			if !yield(s.Charges[account], err) {
				return
			}
		}
	}
}

func sortable(at time.Time) string { return fmt.Sprintf("%014x", max(at.UnixMicro(), 0)) }

// hold takes an intent's charges.
func hold(ctx context.Context, view chain.View, intent *chain.Record, s *state, charges map[string]Charge) error {
	s.Charges, s.Totals = map[string]Spend{}, map[string]Total{}
	for _, account := range slices.Sorted(maps.Keys(charges)) {
		total, err := TotalOf(ctx, view, account, *charges[account].Total)
		if err != nil {
			return err
		}
		if total.Held, err = Add(total.Held, charges[account].Amount); err != nil {
			return err
		}
		if total.Since == 0 {
			total.Since = intent.Seq
		}
		s.Charges[account], s.Totals[account] = Spend{Amount: charges[account].Amount}, total
		intent.Marks = append(intent.Marks, totalMark+account)
	}
	return nil
}

// settleCharges moves the charges of an operation whose status has just changed.
func settleCharges(ctx context.Context, view chain.View, before, o *Operation) error {
	was, r, s := before.Status(), &o.record, &o.state
	if was == unrecorded {
		s.Charges = nil // No intent took them.
		return nil
	}
	if s.Format1 != nil && was.hadNoEffect() != o.Status().hadNoEffect() {
		r.Marks = append(r.Marks, Marked(Format1BudgetMark, slices.Sorted(maps.Keys(s.Format1.Charges)))...)
	}
	isSpent := !o.Status().hadNoEffect()
	if o.Status() == Running {
		return nil // A task is under way, and its charges stay as they are.
	}
	s.Charges, s.Totals = maps.Clone(s.Charges), map[string]Total{}
	for _, account := range slices.Sorted(maps.Keys(s.Charges)) {
		if !was.hadNoEffect() && !s.Charges[account].At.IsZero() {
			if !isSpent {
				r.Marks = append(r.Marks, refundMark+account)
			}
			continue
		}
		total, err := TotalOf(ctx, view, account, before.state.Totals[account].in(before.record))
		amount := s.Charges[account].Amount
		if err == nil && was == Running {
			total.Held, err = Add(total.Held, Negative(amount))
		}
		if err == nil && isSpent {
			total.Sum, err = Add(total.Sum, amount)
			if total.At = total.At.Add(time.Microsecond); r.Time.After(total.At) {
				total.At = r.Time
			}
			s.Charges[account] = Spend{Amount: amount, At: total.At}
			r.Marks = append(r.Marks, spentMark+account+":"+sortable(total.At))
		}
		if err != nil {
			return err
		}
		s.Totals[account], r.Marks = total, append(r.Marks, totalMark+account)
	}
	return nil
}

// Add sums amounts exactly.
func Add(amounts ...value.Number) (value.Number, error) {
	sum := new(apd.Decimal)
	for _, amount := range amounts {
		d, ok := amount.Decimal()
		if !ok {
			return "", fmt.Errorf("a budget's amount %.20q is not a number", amount)
		}
		if _, err := apd.BaseContext.Add(sum, sum, d); err != nil {
			return "", err
		}
	}
	sum.Reduce(sum)
	return value.FromDecimal(sum), nil
}

// Negative changes an amount's sign.
func Negative(amount value.Number) value.Number {
	if len(amount) > 0 && amount[0] == '-' {
		return amount[1:]
	}
	return "-" + amount
}
