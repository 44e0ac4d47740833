package coalesce

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// echo answers a trip with its requests. One that starts with 0 waits for held or its context.
func echo(held <-chan struct{}) *Group[int, []int] {
	return &Group[int, []int]{Send: func(ctx context.Context, requests []int) ([]int, error) {
		if requests[0] == 0 {
			select {
			case <-held:
			case <-ctx.Done():
			}
		}
		return requests, ctx.Err()
	}}
}

func ask(ctx context.Context, g *Group[int, []int], request int) <-chan []int {
	replied := make(chan []int, 1)
	go func() {
		reply, _ := g.Do(ctx, request)
		replied <- reply
	}()
	synctest.Wait()
	return replied
}

func want(t *testing.T, replied <-chan []int, want ...int) {
	t.Helper()
	if got := <-replied; !slices.Equal(got, want) {
		t.Errorf("got the trip %v, want %v", got, want)
	}
}

func TestRequestsJoinTheNextTripAndNeverOneUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held, began := make(chan struct{}), time.Now()
		g := echo(held)
		first := ask(t.Context(), g, 0)
		var requests []int
		var replies []<-chan []int
		for n := 1; n <= maxRequests+1; n++ {
			requests, replies = append(requests, n), append(replies, ask(t.Context(), g, n))
		}
		close(held)
		want(t, first, 0)
		for _, replied := range replies[:maxRequests] {
			want(t, replied, requests[:maxRequests]...)
		}
		want(t, replies[maxRequests], maxRequests+1)
		if waited := time.Since(began); waited != 0 {
			t.Errorf("the callers were delayed by %s", waited)
		}
	})
}

// The bubble does not end while a trip is left behind.
func TestAStuckTripHoldsNobodyElseAndEndsWithItsCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, began := echo(nil), time.Now()
		ctx, leave := context.WithCancel(t.Context())
		stuck := ask(ctx, g, 0)
		want(t, ask(t.Context(), g, 1), 1)
		if waited := time.Since(began); waited != patience {
			t.Errorf("got a wait of %s, want %s", waited, patience)
		}
		leave()
		want(t, stuck)
		if _, err := g.Do(ctx, 2); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}

func TestACallerThatLeavesHarmsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held := make(chan struct{})
		defer close(held)
		g := echo(held)
		for _, alone := range []bool{true, false} {
			ask(t.Context(), g, 0)
			ctx, leave := context.WithCancel(t.Context())
			left := ask(ctx, g, 1)
			if alone {
				leave()
				want(t, left)
				want(t, ask(t.Context(), g, 2), 2)
			} else {
				stays := ask(t.Context(), g, 2)
				leave()
				want(t, stays, 1, 2)
			}
		}
	})
}
