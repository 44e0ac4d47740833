package status

import (
	"net/http"
	"testing"
	"time"
)

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	const absent = -1
	for _, c := range []struct {
		retryAfter, date string
		want             int
	}{
		{"7", "", 7}, {"0.2", "", 1}, {"-5", "", 0}, {"1e99", "", 604800},
		{at(time.Minute), "", 60}, {at(-time.Minute), "", 0}, {at(time.Hour + time.Minute), at(time.Hour), 60},
		{"", "", absent}, {"soon", "", absent}, {"NaN", "", absent},
	} {
		got, ok := retryAfter(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}, now)
		if !ok {
			got = absent
		}
		if got != c.want {
			t.Errorf("%q: got %d, want %d", c.retryAfter, got, c.want)
		}
	}
}
