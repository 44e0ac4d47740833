package operation_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/tool"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

const (
	running   = operation.Running
	unknown   = operation.Unknown
	succeeded = operation.Succeeded
	failed    = operation.Failed
)

func TestALateResultOverturnsAnOperator(t *testing.T) {
	for _, c := range []struct {
		decided, late  operation.Status
		replyLost      bool
		answer, resent string
	}{
		{failed, succeeded, false, "succeeded", "deduplicated"},
		{failed, succeeded, true, "succeeded", "deduplicated"},
		{succeeded, failed, false, "rejected", "succeeded"},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			onSite(t, func(s *site) {
				r, write := s.start("a", nil), call{thing: "x", key: "k", lock: "L"}
				s.claims.deaf.Store(true)
				id, answered := r.begin(write, ends(c.late, 3*timeout))
				time.Sleep(2 * timeout)
				r.resolve(id, c.decided)
				next := r.write(call{thing: "y", lock: "L"}, ends(unknown, 0)).id

				s.chain.losesAReply.Store(c.replyLost)
				if got := <-answered; got.kind != c.answer {
					s.Errorf("the owner's caller got %+v, want %s", got, c.answer)
				}
				time.Sleep(lease)
				s.wantTrail(id, running, unknown, c.decided, c.late)
				want := []operation.NoticeKind{operation.BecameUnknown, operation.Settled, operation.BecameUnknown, operation.Contradicted}
				if !slices.Equal(s.notices, want) || !strings.Contains(s.log.String(), `ERROR msg="a late result contradicts`) {
					s.Errorf("got the notices %v, want %v and an error in the log:\n%s", s.notices, want, &s.log)
				}

				r.want(call{thing: "z", lock: "L"}, "busy") // The late record did not free the next holder's lock.
				time.Sleep(timeout)
				r.resolve(next, failed)
				r.want(write, c.resent)
			})
		})
	}
}

func TestALateResultThatAgreesOrKnowsNothingChangesNothing(t *testing.T) {
	for _, late := range []operation.Status{failed, unknown} {
		onSite(t, func(s *site) {
			r := s.start("a", nil)
			s.claims.deaf.Store(true)
			id, answered := r.begin(call{thing: "x"}, ends(late, 3*timeout))
			time.Sleep(2 * timeout)
			r.resolve(id, failed)
			<-answered
			s.wantTrail(id, running, unknown, failed)
		})
	}
}

func TestAnOverturnedSuccessMakesNoTwinOfAnOlderOne(t *testing.T) {
	onSite(t, func(s *site) {
		r, write := s.start("a", nil), call{thing: "x"}
		r.want(write, "succeeded")
		time.Sleep(2 * window)
		s.claims.deaf.Store(true)
		id, overturned := r.begin(write, ends(failed, 3*window))
		time.Sleep(2 * timeout)
		r.resolve(id, succeeded)
		time.Sleep(2 * window)

		waiting := r.identify(write)
		look := func() {
			if replay, err := waiting.LookUp(s.Context()); replay != nil || err != nil {
				s.Fatalf("got %v and %v, want the call to run", replay, err)
			}
		}
		look()
		<-overturned
		look()
	})
}

func resending(within time.Duration, effect operation.Effect) operation.Settler {
	return func(ctx context.Context, u operation.Unsettled) operation.Settlement {
		return operation.Settlement{Outcome: u.Resend(ctx, &catalog.Tool{}, timeout, within, effect)}
	}
}

func TestAResendsLateSuccessOverturnsAnOperator(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", resending(time.Hour, ends(succeeded, 5*timeout)))
		id := r.write(call{thing: "x", sealed: true}, ends(unknown, 0)).id
		time.Sleep(4 * timeout)
		r.resolve(id, failed)
		time.Sleep(4 * timeout)
		s.wantTrail(id, running, unknown, unknown, failed, succeeded)
		if !slices.Contains(s.notices, operation.Contradicted) {
			s.Errorf("got the notices %v, want a contradiction", s.notices)
		}
	})
}

func TestResendsAreBounded(t *testing.T) {
	for within, want := range map[time.Duration]int32{2 * timeout: 0, 3 * timeout: 1, 24 * time.Hour: 8} {
		onSite(t, func(s *site) {
			var sent atomic.Int32
			settle := resending(within, func(context.Context, string) operation.Outcome {
				sent.Add(1)
				return operation.Outcome{Status: failed}
			})
			// This replica acts on what it saw two hours before.
			s.start("a", func(ctx context.Context, u operation.Unsettled) operation.Settlement {
				select {
				case <-time.After(2 * time.Hour):
				case <-ctx.Done():
				}
				return settle(ctx, u)
			})
			r, write := s.start("a", settle), call{thing: "x", sealed: true}
			r.write(write, ends(unknown, 0))
			time.Sleep(3 * time.Hour)
			if r.want(write, "outcome_unknown"); sent.Load() != want {
				s.Errorf("within %s it was sent again %d times, want %d", within, sent.Load(), want)
			}
		})
	}
}

func TestALookUpFreesNoLockOfAWriteThatMayYetBeSent(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", func(context.Context, operation.Unsettled) operation.Settlement {
			return operation.Settlement{Outcome: operation.Outcome{Status: succeeded}, Inferred: true}
		})
		s.claims.deaf.Store(true)
		reported := r.write(call{thing: "y", lock: "M", sealed: true}, ends(unknown, 0)).id
		paused, answered := r.begin(call{thing: "x", lock: "L", sealed: true}, ends(unknown, 5*timeout))
		time.Sleep(timeout / 2)
		s.wantTrail(reported, running, unknown, succeeded)
		s.wantTrail(paused, running, unknown)
		r.want(call{thing: "z", lock: "L"}, "busy")
		<-answered
		s.wantTrail(paused, running, unknown, succeeded)
	})
}

func TestAReceiptThatTheOwnerDisownsSettlesNothing(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", func(context.Context, operation.Unsettled) operation.Settlement {
			time.Sleep(timeout)
			return operation.Settlement{Outcome: operation.Outcome{Status: failed}}
		})
		s.claims.deaf.Store(true)
		got := r.write(call{thing: "x", receipt: "receipts"}, func(context.Context, string) operation.Outcome {
			time.Sleep(timeout / 2)
			return operation.Outcome{Status: unknown, ByHand: true, Err: tool.Errorf(tool.Internal, "Not rolled back.")}
		})
		time.Sleep(5 * timeout)
		s.wantTrail(got.id, running, unknown, unknown)
	})
}

func TestAPanicAfterTheIntentEndsTheLease(t *testing.T) {
	onSite(t, func(s *site) {
		r, write := s.start("a", nil), call{thing: "x"}
		a := r.identify(write)
		func() {
			defer func() { _ = recover() }()
			_, _ = a.Run(s.Context(), func(ctx context.Context) (tool.Result, error) {
				must(s, a.Claim(ctx))
				must(s, a.RecordIntent(ctx, nil))
				panic("oops")
			})
		}()
		time.Sleep(2 * lease)
		r.want(write, "outcome_unknown")
	})
}

func TestHeartbeats(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", nil)
		wantAfter := func(minutes time.Duration, want int) {
			s.Helper()
			time.Sleep(minutes * time.Minute)
			synctest.Wait()
			records := s.chain.Records()
			if len(records) != want || slices.ContainsFunc(records, func(r chain.Record) bool { return r.Event != chain.Heartbeat }) {
				s.Fatalf("got %+v, want %d heartbeats", records, want)
			}
		}
		wantAfter(3, 3)
		s.chain.down.Store(true)
		wantAfter(2, 3)
		if !strings.Contains(s.log.String(), "a heartbeat could not be recorded") {
			s.Errorf("the log says nothing of the missed heartbeats:\n%s", &s.log)
		}
		s.chain.down.Store(false)
		wantAfter(1, 4)
		r.stop()
		wantAfter(5, 4)
	})
}
