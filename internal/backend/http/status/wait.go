package status

import (
	"cmp"
	"math"
	"net/http"
	"strconv"
	"time"
)

// longestWait bounds the advice of a header.
const longestWait = 7 * 24 * time.Hour

// retryAfter reads Retry-After, as seconds or a date (RFC 9110 §10.2.3), or else when a
// spent quota starts again. A date is held against the response's own, since the two clocks may differ.
func retryAfter(header http.Header, now time.Time) (seconds int, ok bool) {
	if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
		now = theirs
	}
	text := header.Get("Retry-After")
	wait, err := strconv.ParseFloat(text, 64)
	if until, dateErr := http.ParseTime(text); dateErr == nil {
		wait, err = until.Sub(now).Seconds(), nil
	}
	if err != nil && quotaIsSpent(header) {
		wait, err = untilReset(header, now)
	}
	if err != nil || math.IsNaN(wait) {
		return 0, false
	}
	return int(math.Ceil(min(max(wait, 0), longestWait.Seconds()))), true
}

// quota reads a header that APIs spell in three ways.
func quota(header http.Header, name string) string {
	return cmp.Or(header.Get("X-Ratelimit-"+name), header.Get("X-Rate-Limit-"+name), header.Get("Ratelimit-"+name))
}

func quotaIsSpent(header http.Header) bool { return quota(header, "Remaining") == "0" }

// untilReset goes by the number's size, as APIs give a wait in seconds, or a Unix time in seconds or milliseconds.
func untilReset(header http.Header, now time.Time) (seconds float64, err error) {
	const year2001 = 1e9
	reset, err := strconv.ParseFloat(quota(header, "Reset"), 64)
	if reset >= year2001*1000 {
		reset /= 1000
	}
	if reset >= year2001 {
		reset -= float64(now.Unix())
	}
	return reset, err
}
