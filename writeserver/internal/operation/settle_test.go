package operation_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

func TestAFindingFromBeforeAResendIsRefused(t *testing.T) {
	onSite(t, func(s *site) {
		var resends atomic.Int32
		r := s.start("a", resending(time.Hour, func(context.Context, string) operation.Outcome {
			resends.Add(1)
			return operation.Outcome{Status: unknown}
		}))
		id := r.write(call{thing: "x", key: "k", sealed: true}, ends(unknown, 0)).id
		newest := func() operation.Summary {
			trail, err := operation.Trail(s.Context(), &s.chain, id)
			must(s, err)
			return trail[len(trail)-1]
		}
		asFailed := func(seen int64) error {
			return r.journal.Resolve(s.Context(), operation.Decision{OperationID: id, Status: failed, Reason: "It is not there.", Seen: seen})
		}
		looked := newest().Record.Seq
		// The second resend is put off for long enough to decide in between.
		for resends.Load() == 0 {
			time.Sleep(time.Second)
		}
		time.Sleep(time.Until(newest().Deadline) + time.Second)
		for seen, want := range map[int64]string{0: "--seen", looked: "may have been sent again since you looked"} {
			if err := asFailed(seen); err == nil || !strings.Contains(err.Error(), want) {
				s.Fatalf("having seen %d got %v, want %q", seen, err, want)
			}
		}
		r.want(call{thing: "x", key: "k", sealed: true}, "outcome_unknown")
		must(s, asFailed(newest().Record.Seq))
		if time.Sleep(time.Hour); resends.Load() != 1 {
			s.Errorf("it was resent %d times, want none after the decision", resends.Load())
		}
	})
}

func TestAWriteThatIsNeverResentIsSettledWithoutNamingARecord(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", nil)
		id := r.write(call{thing: "x"}, ends(unknown, 0)).id
		time.Sleep(2 * timeout)
		must(s, r.journal.Resolve(s.Context(), operation.Decision{OperationID: id, Status: failed, Reason: "It is not there."}))
	})
}

// The clock is simulated, so this counts rounds of look-ups and times no machine.
func TestManyUnknownsSettleInOneSweep(t *testing.T) {
	const unknowns, lookUp = 400, 100 * time.Millisecond
	onSite(t, func(s *site) {
		var atOnce, most atomic.Int32
		r := s.start("a", func(context.Context, operation.Unsettled) operation.Settlement {
			most.Store(max(most.Load(), atOnce.Add(1)))
			defer atOnce.Add(-1)
			time.Sleep(lookUp)
			return operation.Settlement{Outcome: operation.Outcome{Status: succeeded}, Inferred: true}
		})
		synctest.Wait()
		for i := range unknowns {
			r.write(call{thing: fmt.Sprint(i), sealed: true}, ends(unknown, 0))
		}
		time.Sleep(lease - time.Millisecond)
		if open, err := r.journal.Open(s.Context()); len(open) > 0 || err != nil || most.Load() > 16 {
			s.Errorf("%d are open after one sweep, %v, with %d look-ups at once", len(open), err, most.Load())
		}
	})
}
