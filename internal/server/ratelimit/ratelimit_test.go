package ratelimit

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitingAsToldGetsThrough(t *testing.T) {
	for _, perSecond := range []float64{5.0 / 3600, 0.3, 3, 7, 50} {
		synctest.Test(t, func(t *testing.T) {
			l := New(Rate{PerSecond: perSecond, Burst: 1})
			for range 20 {
				if _, ok := l.Allow("a"); !ok {
					t.Fatalf("at %v a second, refused after the wait that it asked for", perSecond)
				}
				l.Allow("a") // A refusal must not lengthen the wait.
				got, ok := l.Allow("a")
				want := time.Duration(float64(time.Second) / perSecond)
				if ok || (got-want).Abs() > time.Microsecond {
					t.Fatalf("at %v a second, got %v, %t, want %v, false", perSecond, got, ok, want)
				}
				time.Sleep(got)
			}
		})
	}
}

func TestEachKeyGetsOneBurst(t *testing.T) {
	for rate, want := range map[Rate]int64{
		{PerSecond: 1, Burst: 10}: 10,
		{PerSecond: 2.5}:          3,
		{Burst: 4}:                4,
		{}:                        100,
	} {
		synctest.Test(t, func(t *testing.T) {
			l := New(rate)
			var allowed [2]atomic.Int64
			var group sync.WaitGroup
			for i := range 200 {
				group.Go(func() {
					if _, ok := l.Allow(strconv.Itoa(i % 2)); ok {
						allowed[i%2].Add(1)
					}
				})
			}
			group.Wait()
			if a, b := allowed[0].Load(), allowed[1].Load(); a != want || b != want {
				t.Errorf("%+v allowed %d and %d, want %d each", rate, a, b, want)
			}
		})
	}
}

func TestMemoryIsBoundedAndBusyKeysAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(Rate{PerSecond: 1, Burst: 1})
		l.Allow("busy")
		for i := range mostKeys + 1000 {
			l.Allow(strconv.Itoa(i))
			if _, ok := l.Allow("busy"); ok {
				t.Fatalf("the busy key got a new burst after %d others", i)
			}
		}
		if got := l.byKey.Len(); got != mostKeys {
			t.Errorf("got %d buckets, want %d", got, mostKeys)
		}
	})
}
