package operation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/value"
)

// recordList is a chain, oldest first.
type recordList []audit.Record

func (l recordList) Marked(_ context.Context, mark string) iter.Seq2[audit.Record, error] {
	return func(yield func(audit.Record, error) bool) {
		for _, record := range slices.Backward(l) {
			if slices.Contains(record.Marks, mark) && !yield(record, nil) {
				return
			}
		}
	}
}

func (recordList) Fetch(context.Context, ...string) error { return nil }

func (recordList) Next(context.Context, string, string) (*audit.Record, error) {
	return nil, errors.ErrUnsupported
}

// books is a chain of charges, beside a plain list of them in hundredths.
type books struct {
	keeper     *Keeper
	now        time.Time
	chain      recordList
	operations []*Operation
	hundredths []int
}

func hundredths(n int) value.Number { return value.Number(fmt.Sprintf("%d.%02d", n/100, n%100)) }

func (b *books) append(o *Operation) {
	o.record.Seq = int64(len(b.chain) + 1)
	b.chain = append(b.chain, o.record)
}

func (b *books) begin(t *rapid.T) {
	amount, id := rapid.IntRange(0, 500).Draw(t, "amount"), fmt.Sprint("op_", len(b.operations))
	terms := Terms{Charges: []Charge{{Amount: hundredths(amount)}}}
	o := &Operation{state: state{Version: stateVersion, Began: b.now, Charges: terms.amounts()}}
	o.record = audit.Record{Time: b.now, OperationID: id, Status: string(Running), Marks: terms.marks(), State: o.state.encode()}
	b.append(o)
	b.operations, b.hundredths = append(b.operations, o), append(b.hundredths, amount)
}

func (b *books) move(t *rapid.T) {
	if len(b.operations) == 0 {
		t.Skip("there is no operation yet")
	}
	i := rapid.IntRange(0, len(b.operations)-1).Draw(t, "operation")
	c := change{to: rapid.SampledFrom([]Status{Succeeded, Failed, NotExecuted, Unknown}).Draw(t, "to"), byOwner: true}
	if before := b.operations[i]; c.allowedFrom(before, b.now) {
		// Only the rotation of secrets reads the view.
		after, err := b.keeper.apply(t.Context(), recordList{}, c, before, before, b.now)
		if err != nil {
			t.Fatal(err)
		}
		b.append(after)
		b.operations[i] = after
	}
}

func (b *books) spent(per time.Duration, at time.Time) (sum int) {
	for i, o := range b.operations {
		if status := o.Status(); status != Failed && status != NotExecuted && at.Sub(o.state.Began) < per {
			sum += b.hundredths[i]
		}
	}
	return sum
}

func (b *books) check(t *rapid.T) {
	const most = 1000
	per := rapid.SampledFrom([]time.Duration{time.Minute, 10 * time.Minute}).Draw(t, "per")
	// Half of the amounts lie at the very limit.
	left := max(0, most-b.spent(per, b.now))
	amount := rapid.OneOf(rapid.IntRange(left, left+1), rapid.IntRange(0, most)).Draw(t, "amount")
	charge := Charge{Amount: hundredths(amount), Max: hundredths(most), Per: per}
	l, err := b.keeper.ledgerOf(t.Context(), b.chain, charge, b.now)
	if err != nil {
		t.Fatal(err)
	}
	if rapid.Bool().Draw(t, "cached") {
		b.keeper.ledgers.Add(ledgerKey{charge.account(), per}, l)
	}
	fitsAfter := func(seconds int) bool {
		return b.spent(per, b.now.Add(time.Duration(seconds)*time.Second))+amount <= most
	}
	refusal := l.refuse(charge, b.now)
	if (refusal == nil) != fitsAfter(0) {
		t.Fatalf("got %v for %d beside %d", refusal, amount, b.spent(per, b.now))
	}
	if refusal == nil || amount > most {
		return
	}
	var wait int
	if _, err := fmt.Sscanf(string(refusal.Details), `{"retry_after":%d}`, &wait); err != nil || !fitsAfter(wait) || fitsAfter(wait-1) {
		t.Fatalf("got %s, want the first second at which it fits", refusal.Details)
	}
}

func TestALedgerAgreesWithAPlainSum(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		b := &books{keeper: NewKeeper(Options{}), now: time.Unix(1e9, 0)}
		defer b.keeper.Close(t.Context())
		t.Repeat(map[string]func(*rapid.T){
			"begin": b.begin,
			"move":  b.move,
			"wait": func(t *rapid.T) {
				b.now = b.now.Add(time.Duration(rapid.IntRange(1, 12).Draw(t, "waits")) * 15 * time.Second)
			},
			"": b.check,
		})
	})
}
