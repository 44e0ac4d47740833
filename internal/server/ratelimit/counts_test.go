package ratelimit

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCountsKeepWhatWasSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hourly := Rate{PerSecond: 1.0 / 3600, Burst: 1}
		want := func(l *Limiter, allowed bool, when string) {
			t.Helper()
			if _, ok := l.Allow("ann"); ok != allowed {
				t.Errorf("%s: allowed is %t", when, ok)
			}
		}
		counts := (*Counts)(nil).Next()
		first := counts.Limiter("guess", hourly)
		want(first, true, "at first")

		counts.Next().Limiter("guess", Rate{PerSecond: 1000}) // A reload that fails.
		time.Sleep(time.Second)
		want(first, false, "after a failed reload")

		counts = counts.Next().Next().Next()
		want(counts.Limiter("other", hourly), true, "under another name")
		want(counts.Limiter("guess", hourly), false, "after it was removed and put back")

		counts = counts.Next()
		faster := counts.Limiter("guess", Rate{PerSecond: 1, Burst: 5})
		want(faster, false, "just after the rate was raised")
		time.Sleep(time.Second)
		want(faster, true, "a second later")

		time.Sleep(2 * time.Hour)
		if left := counts.Next().Next().earlier; len(left) > 0 {
			t.Errorf("%d limiters that are gone and full are remembered", len(left))
		}
	})
}
