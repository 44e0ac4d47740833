package budget

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	// carriedEvent is the record that sums up what an account spent in format 1, which had no totals.
	carriedEvent chain.Event = "carried"
	// buckets is how many amounts a window is summed into. Each counts until its last write lapses.
	buckets = 128
	// longestCarry bounds the one reading of a window, which goes on if its caller gives up.
	longestCarry = 10 * time.Minute
)

// carry is what an account spent in format 1. Its exported fields are the state of a carriedEvent.
type carry struct {
	Version int               `json:"v"`
	From    time.Time         `json:"from"`
	Spends  []operation.Spend `json:"spends"`

	// account is empty if nothing was spent within the window.
	account string
	// seq numbers the newest record that had one of marks.
	marks []string
	seq   int64
}

var errCarried = errors.New("an account was carried over, so the view is out of date")

// carried returns what counts of format 1. If that has yet to be summed up, it sees to it and returns errCarried.
func (g *Gate) carried(ctx context.Context, store operation.Chain, view chain.View, w *window, now time.Time) (c carry, _ error) {
	// The total remembers a name that an edit of the sum's spaces has since lost.
	accounts, start := w.former, now.Add(-w.Per)
	if remembered := w.total.Format1; remembered != "" && !slices.Contains(accounts, remembered) {
		accounts = append(slices.Clip(accounts), remembered)
	}
	c.marks = operation.Marked(operation.Format1BudgetMark, accounts)
	newest, err := operation.Newest(ctx, view, c.marks...)
	if newest == nil {
		return c, err
	}
	if c.seq = newest.Seq; newest.Time.Before(start.Add(-operation.ClockSlack)) && newest.Event != carriedEvent {
		return c, nil
	}
	at := slices.IndexFunc(c.marks, func(mark string) bool { return slices.Contains(newest.Marks, mark) })
	c.account = accounts[at]
	if newest.Event == carriedEvent {
		if json.Unmarshal(newest.State, &c) != nil || c.Version != 2 {
			return c, operation.UnreadableError{Seq: newest.Seq}
		}
		if !c.From.After(start) {
			return c, nil
		}
	}
	done := g.carrying.DoChan(c.account, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestCarry)
		defer cancel()
		return nil, carryOver(ctx, store, c.account, start.Add(-operation.ClockSlack), w.Per/buckets)
	})
	select {
	case result := <-done:
		return c, cmp.Or(result.Err, errCarried)
	case <-ctx.Done():
		return c, fmt.Errorf("a budget is still being carried over from format 1: %w", ctx.Err())
	}
}

// carryOver reads an account's records back to from, and appends their sums.
func carryOver(ctx context.Context, store operation.Chain, account string, from time.Time, width time.Duration) error {
	read := carry{marks: []string{operation.Format1BudgetMark + account}}
	view, err := store.View(ctx, read.marks...)
	if err != nil {
		return err
	}
	sums := map[time.Duration]operation.Spend{}
	for record, err := range view.Marked(ctx, read.marks[0]) {
		if err != nil {
			return err
		}
		if read.seq = max(read.seq, record.Seq); record.Event == carriedEvent {
			continue
		}
		if record.Time.Before(from.Add(-operation.ClockSlack)) {
			break
		}
		spend, err := operation.Format1Spend(record, account)
		if err != nil {
			return err
		}
		if !spend.At.After(from) {
			continue
		}
		bucket := spend.At.Sub(from) / width
		sum := cmp.Or(sums[bucket], operation.Spend{Amount: "0"})
		if sum.Amount, err = operation.Add(sum.Amount, spend.Amount); err != nil {
			return err
		}
		if spend.At.After(sum.At) {
			sum.At = spend.At
		}
		sums[bucket] = sum
	}
	spends := slices.SortedFunc(maps.Values(sums), func(a, b operation.Spend) int { return a.At.Compare(b.At) })
	state, err := json.Marshal(carry{Version: 2, From: from.UTC(), Spends: spends})
	if err != nil {
		return err
	}
	_, err = store.Append(ctx, chain.Entry{
		Record: chain.Record{Event: carriedEvent, State: state, Marks: read.marks},
		Reads:  read.marks,
		Guard:  func(ctx context.Context, view chain.View, _ *chain.Record) error { return read.recheck(ctx, view) },
	})
	return err
}

// recheck refuses if the account has gained a record, as it does when an unknown write of format 1 is settled.
func (c carry) recheck(ctx context.Context, view chain.View) error {
	newest, err := operation.Newest(ctx, view, c.marks...)
	if newest != nil && newest.Seq != c.seq {
		return operation.Changed()
	}
	return err
}
