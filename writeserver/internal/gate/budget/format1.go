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
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	// carriedEvent is the record that sums up what an account spent in format 1, which had no totals.
	carriedEvent chain.Event = "carried"
	// spellingMark is on that record, by its tool and what it sums. Format 1 named an
	// account by the sum as it was written, which a later edit of its spaces would lose.
	spellingMark = "spelling:"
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
	// Sum is the expression as format 1 had it. It is empty for a count of calls.
	Sum string `json:"sum,omitzero"`

	// seq numbers the newest record that had one of marks.
	marks []string
	seq   int64
}

var errCarried = errors.New("an account was carried over, so the view is out of date")

// isNew holds for a budget of a kind that format 1 did not have.
func (c charge) isNew() bool { return c.Name != "" || c.By != nil }

func format1Account(toolName string, whose value.Value, summed string) string {
	var counts value.Value
	if summed != "" {
		counts = value.String(summed)
	}
	return plainDigest(value.List{value.String(toolName), whose, counts})
}

func (c charge) spellingMark() string { return spellingMark + format1Account(c.tool, nil, c.Counts) }

// spellings returns how format 1 may have had the sum, as far as the catalog shows.
func (c charge) spellings() []string {
	if c.Sum == nil {
		return []string{""}
	}
	return slices.Compact([]string{c.Sum.String(), c.Counts})
}

func (c charge) format1Marks(spellings []string) (marks []string) {
	for _, sum := range spellings {
		marks = append(marks, operation.Format1BudgetMark+format1Account(c.tool, c.whose, sum))
	}
	return marks
}

func (c charge) format1Reads() []string {
	if c.isNew() {
		return nil
	}
	return append(c.format1Marks(c.spellings()), c.spellingMark())
}

func readCarry(record *chain.Record, c *carry) error {
	if json.Unmarshal(record.State, c) != nil || c.Version != 2 {
		return operation.UnreadableError{Seq: record.Seq}
	}
	return nil
}

// knownSpellings adds the one under which any caller's account was last carried over.
func (c charge) knownSpellings(ctx context.Context, view chain.View) ([]string, error) {
	var last carry
	record, err := chain.Newest(ctx, view, c.spellingMark())
	if record != nil {
		err = readCarry(record, &last)
	}
	if record == nil || slices.Contains(c.spellings(), last.Sum) {
		return c.spellings(), err
	}
	return append(c.spellings(), last.Sum), err
}

// carried returns what counts of format 1. If that has yet to be summed up, it sees to it and returns errCarried.
func (g *Gate) carried(ctx context.Context, store operation.Chain, view chain.View, w *window, now time.Time) (c carry, _ error) {
	if w.isNew() {
		return c, nil
	}
	spellings, err := w.knownSpellings(ctx, view)
	if err != nil {
		return c, err
	}
	start := now.Add(-w.Per)
	c.marks = w.format1Marks(spellings)
	newest, err := chain.Newest(ctx, view, c.marks...)
	if newest == nil {
		return c, err
	}
	if c.seq = newest.Seq; newest.Time.Before(start.Add(-operation.ClockSlack)) && newest.Event != carriedEvent {
		return c, nil
	}
	if newest.Event == carriedEvent {
		if err := readCarry(newest, &c); err != nil {
			return c, err
		}
		if !c.From.After(start) {
			return c, nil
		}
	}
	at := slices.IndexFunc(c.marks, func(mark string) bool { return slices.Contains(newest.Marks, mark) })
	done := g.carrying.DoChan(c.marks[at], func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestCarry)
		defer cancel()
		return nil, w.carryOver(ctx, store, spellings[at], start.Add(-operation.ClockSlack))
	})
	select {
	case result := <-done:
		return c, cmp.Or(result.Err, errCarried)
	case <-ctx.Done():
		return c, fmt.Errorf("a budget is still being carried over from format 1: %w", ctx.Err())
	}
}

// carryOver reads an account's records back to from, and appends their sums.
func (c charge) carryOver(ctx context.Context, store operation.Chain, spelling string, from time.Time) error {
	account, width := format1Account(c.tool, c.whose, spelling), c.Per/buckets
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
	state, err := json.Marshal(carry{Version: 2, From: from.UTC(), Spends: spends, Sum: spelling})
	if err != nil {
		return err
	}
	_, err = store.Append(ctx, chain.Entry{
		Record: chain.Record{Event: carriedEvent, State: state, Marks: []string{read.marks[0], c.spellingMark()}},
		Reads:  read.marks,
		Guard:  func(ctx context.Context, view chain.View, _ *chain.Record) error { return read.recheck(ctx, view) },
	})
	return err
}

// recheck refuses if the account has gained a record, as it does when an unknown write of format 1 is settled.
func (c carry) recheck(ctx context.Context, view chain.View) error {
	newest, err := chain.Newest(ctx, view, c.marks...)
	if newest != nil && newest.Seq != c.seq {
		return operation.Changed()
	}
	return err
}
