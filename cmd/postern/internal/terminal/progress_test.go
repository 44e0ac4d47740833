package terminal

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestProgressShowsOnlyForSlowWork(t *testing.T) {
	for took, want := range map[time.Duration]string{
		1900 * time.Millisecond: "",
		3500 * time.Millisecond: clearLine + "Verifying… 2s" + clearLine + "Verifying… 3s" + clearLine,
	} {
		synctest.Test(t, func(t *testing.T) {
			var got strings.Builder
			stop := showProgress(&got, "Verifying")
			time.Sleep(took)
			stop()
			if got.String() != want {
				t.Errorf("after %v: got %q, want %q", took, got.String(), want)
			}
		})
	}
}
