package status

import (
	"fmt"
	"net/http"
	"slices"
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

func TestA403MayBeASpentQuota(t *testing.T) {
	const now = 1893456000
	for _, c := range []struct {
		status int
		header []string
		want   string
	}{
		{403, nil, "forbidden "},
		{403, []string{"x-ratelimit-remaining", "12", "x-ratelimit-reset", "60"}, "forbidden "},
		{403, []string{"retry-after", "7"}, `rate_limited {"retry_after":7}`},
		{403, []string{"x-ratelimit-remaining", "0"}, "rate_limited "},
		{403, []string{"x-ratelimit-remaining", "0", "x-ratelimit-reset", fmt.Sprint(now + 90)}, `rate_limited {"retry_after":90}`},
		{403, []string{"x-rate-limit-remaining", "0", "x-rate-limit-reset", fmt.Sprint((now + 90) * 1000)}, `rate_limited {"retry_after":90}`},
		{429, []string{"ratelimit-remaining", "0", "ratelimit-reset", "30"}, `rate_limited {"retry_after":30}`},
		{404, []string{"x-ratelimit-remaining", "0", "retry-after", "7"}, "not_found "},
	} {
		header := http.Header{"Date": {time.Unix(now, 0).UTC().Format(http.TimeFormat)}}
		for pair := range slices.Chunk(c.header, 2) {
			header.Set(pair[0], pair[1])
		}
		if e := Error(c.status, header); fmt.Sprintf("%s %s", e.Code, []byte(e.Details)) != c.want {
			t.Errorf("%d with %q: got %s %s, want %s", c.status, c.header, e.Code, e.Details, c.want)
		}
	}
}
