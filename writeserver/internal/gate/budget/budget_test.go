package budget_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/secret/keyring"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/gate/budget"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

const most = 1000

// countingChain counts the records that are read from it.
type countingChain struct {
	operationtest.Chain
	read int
}

func (c *countingChain) View(ctx context.Context, reads ...string) (chain.View, error) {
	view, err := c.Chain.View(ctx, reads...)
	return countingView{view, &c.read}, err
}

type countingView struct {
	chain.View
	read *int
}

func (v countingView) Marked(ctx context.Context, mark string) iter.Seq2[chain.Record, error] {
	return func(yield func(chain.Record, error) bool) {
		v.View.Marked(ctx, mark)(func(r chain.Record, err error) bool { *v.read++; return yield(r, err) })
	}
}

// books runs writes through the gate, beside a plain list of them in hundredths.
type books struct {
	*testing.T
	chain   countingChain
	journal *operation.Journal
	writes  []*write
}

type write struct {
	attempt    *operation.Attempt
	id         string
	hundredths int
	status     operation.Status
	// ended is when it stopped running.
	ended time.Time
}

func newBooks(t *testing.T) *books {
	key, _ := keyring.NewKey(strings.Repeat("k", 32))
	b := &books{T: t}
	b.journal = operation.NewJournal(operation.Options{
		Chain: &b.chain, Claims: operationtest.NewClaims(), Secrets: keyring.Ring{key},
		Lease: 1000 * time.Hour, KeyTTL: time.Hour, Logger: slog.New(slog.DiscardHandler),
	})
	t.Cleanup(func() { b.journal.Close(context.Background()) })
	return b
}

func (b *books) must(err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

func decimal(hundredths int) value.Number {
	return value.Number(fmt.Sprintf("%d.%02d", hundredths/100, hundredths%100))
}

var sum, _ = expr.NewScope(expr.Fields{"args": expr.Any}).Expr("args.amount")

func (b *books) check(hundredths, most int, per time.Duration) (*operation.Attempt, operation.Permit, error) {
	schema, _ := args.Compile(nil, args.Added{}, value.DefaultLimits())
	t := &catalog.Tool{Tool: tool.Tool{Name: "pay"}, Args: schema, Timeout: time.Second, Effect: &catalog.Effect{Credential: &catalog.Credential{Service: &catalog.Service{}}}}
	t.Budgets = []catalog.Budget{{Sum: sum, Counts: sum.String(), Max: decimal(most), Per: per}}
	a := b.journal.Begin(b.Context(), t, operation.Command{Tool: t.Name, Input: engine.Input{
		Arguments: value.Object{{Name: "amount", Value: decimal(hundredths)}, {Name: "n", Value: value.Int(len(b.writes))}},
	}})
	b.must(a.Identify(b.Context()))
	permit, err := new(budget.Gate).Check(b.Context(), a)
	return a, permit, err
}

// begin goes by a budget that has room, and shares its account with every other.
func (b *books) begin(hundredths int) *write {
	a, permit, err := b.check(hundredths, 1e12, time.Hour)
	b.must(errors.Join(err, a.Claim(b.Context()), a.RecordIntent(b.Context(), []operation.Permit{permit})))
	records := b.chain.Records()
	w := &write{attempt: a, id: records[len(records)-1].OperationID, hundredths: hundredths, status: operation.Running}
	b.writes = append(b.writes, w)
	return w
}

// report is the owner's word, which may be late and overturn an earlier one.
func (b *books) report(w *write, status operation.Status) {
	before := len(b.chain.Records())
	_, _ = w.attempt.RecordOutcome(operation.Outcome{Status: status, Err: errors.New("no")})
	if len(b.chain.Records()) == before {
		return
	}
	if w.status != operation.Unknown && w.status != operation.Succeeded {
		w.ended = time.Now()
	}
	w.status = status
}

// spent takes the writes that are running now to end now.
func (b *books) spent(per, later time.Duration) (sum int) {
	for _, w := range b.writes {
		age := later
		if w.status != operation.Running {
			age += time.Since(w.ended)
		}
		if w.status != operation.Failed && w.status != operation.NotExecuted && age < per {
			sum += w.hundredths
		}
	}
	return sum
}

func (b *books) wantAPlainSum(d *rand.Rand) {
	per := []time.Duration{time.Minute, 10 * time.Minute}[d.IntN(2)]
	// Two thirds of the amounts lie at the very limit.
	left := max(0, most-b.spent(per, 0))
	amount := []int{left, left + 1, d.IntN(most)}[d.IntN(3)]
	fitsAfter := func(seconds int) bool { return b.spent(per, time.Duration(seconds)*time.Second)+amount <= most }
	_, _, refusal := b.check(amount, most, per)
	if (refusal == nil) != fitsAfter(0) {
		b.Fatalf("got %v for %d beside %d", refusal, amount, b.spent(per, 0))
	}
	if refusal == nil || amount > most {
		return
	}
	var wait int
	details := tool.AsError(refusal).Details
	if _, err := fmt.Sscanf(string(details), `{"retry_after":%d}`, &wait); err != nil || !fitsAfter(wait) || fitsAfter(wait-1) {
		b.Fatalf("got %s, want the first second at which it fits", details)
	}
}

func TestRunningTotalsAgreeWithAPlainSum(t *testing.T) {
	endings := []operation.Status{operation.Succeeded, operation.Failed, operation.NotExecuted, operation.Unknown}
	for seed := range uint64(100) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, d := newBooks(t), rand.New(rand.NewPCG(seed, 0))
				for range 40 {
					switch step := d.IntN(4); {
					case step == 0 || b.writes == nil:
						b.begin(d.IntN(500))
					case step == 1:
						time.Sleep(time.Duration(1+d.IntN(12)) * 15 * time.Second)
					default:
						b.report(b.writes[d.IntN(len(b.writes))], endings[d.IntN(len(endings))])
					}
					time.Sleep(time.Millisecond)
					b.wantAPlainSum(d)
				}
				for _, w := range b.writes {
					b.report(w, operation.Failed)
				}
			})
		})
	}
}

func TestACallReadsAFewRecordsHoweverManyAreInItsWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBooks(t)
		for i := range 600 {
			b.report(b.begin(2), []operation.Status{operation.Succeeded, operation.Failed}[i%2])
			time.Sleep(time.Second)
		}
		for amount, fits := range map[int]bool{most - 300: true, most - 297: false} {
			b.chain.read = 0
			if _, _, err := b.check(amount, most, 5*time.Minute+time.Second/2); (err == nil) != fits || b.chain.read > 2 {
				t.Errorf("a charge of %d got %v after reading %d records", amount, err, b.chain.read)
			}
		}
	})
}
