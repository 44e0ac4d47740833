package http

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/tool"
)

// StatusClientClosedRequest is how nginx and others report a request that they gave up on.
const StatusClientClosedRequest = 499

// longestWait bounds the advice of a Retry-After header.
const longestWait = 7 * 24 * time.Hour

// Unanswered words the failure of a connection, before or during the reply.
func (r *Request) Unanswered(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	// net/http quotes what it cannot parse, and that may echo the request.
	cause, _, _ := strings.Cut(err.Error(), `"`)
	network, ok := errors.AsType[net.Error](err)
	if r.Context().Err() != nil || (ok && network.Timeout()) {
		return r.because(tool.Errorf(tool.Timeout, "The service did not answer in time. Try again, or ask for less."), cause)
	}
	return r.because(tool.Errorf(tool.Unavailable, "The service cannot be reached, or broke off its reply. Try again in a little while."), cause)
}

func (r *Request) tooLarge() error {
	return r.because(tool.Errorf(tool.TooLarge, "The service's reply is over %d bytes. Narrow the call, or lower its limit.", r.limits.ReplyBytes),
		"the reply is over the limit")
}

func (r *Request) unreadable(fault string) error {
	e := tool.Errorf(tool.Unavailable, "The service's reply %s, so it cannot be shown. Try once more; if that fails too, tell the user.", fault)
	return r.because(e, "the reply "+fault)
}

// because gives the log no path and no query, since both hold arguments.
func (r *Request) because(e *tool.Error, cause string) *tool.Error {
	return e.Because(fmt.Errorf("%s %s: %s", r.Method, r.URL.Host, r.redact(strings.TrimSpace(cause))))
}

// refusal is the answer to a status that the tool's `errors` do not name.
func (r *Request) refusal(response *http.Response, now time.Time) error {
	e := statusError(response.StatusCode)
	if seconds, ok := retryAfter(response.Header, now); ok && e.Retry == tool.SameCall {
		e.Message += fmt.Sprintf(" Wait %d s first.", seconds)
		e = ratelimit.RetryAfter(e, time.Duration(seconds)*time.Second)
	}
	return r.because(e, "status "+strconv.Itoa(response.StatusCode))
}

func statusError(status int) *tool.Error {
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestedRangeNotSatisfiable:
		return tool.Errorf(tool.InvalidArguments, "The service did not accept these values. Check each against its description, and call again.")
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return tool.Errorf(tool.Unavailable, "The service refused the gateway's own credential, which is no fault of this call. Try once more; if that fails too, tell the user.")
	case http.StatusForbidden:
		return tool.Errorf(tool.Forbidden, "The service does not allow this tool to do that. Tell the user.")
	case http.StatusNotFound, http.StatusGone:
		return tool.Errorf(tool.NotFound, "The service has no such item. Check the arguments, or look the item up with another tool.")
	case http.StatusRequestTimeout, StatusClientClosedRequest, http.StatusGatewayTimeout:
		return tool.Errorf(tool.Timeout, "The service ran out of time. Try again, or ask for less.")
	case http.StatusConflict, http.StatusPreconditionFailed, http.StatusLocked:
		return tool.Errorf(tool.Rejected, "The service refused, since the item's present state does not allow this. Read it again, or tell the user.")
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge:
		return tool.Errorf(tool.TooLarge, "The service takes no request this large. Send shorter or fewer values.")
	case http.StatusTooManyRequests:
		return tool.Errorf(tool.RateLimited, "The service is getting too many calls. Send the same call again after a pause.")
	}
	switch status / 100 {
	case 3:
		return tool.Errorf(tool.Internal, "The service answered with a redirect that the gateway does not follow. Tell the user, and give them the reference.")
	case 4:
		return tool.Errorf(tool.Rejected, "The service refused the request. Tell the user, and give them the reference.")
	default:
		return tool.Errorf(tool.Unavailable, "The service failed on its side. Try again in a little while.")
	}
}

// retryAfter reads seconds or a date (RFC 9110 §10.2.3). A date is held against
// the response's own, since the two clocks may differ.
func retryAfter(header http.Header, now time.Time) (seconds int, ok bool) {
	text := header.Get("Retry-After")
	wait, err := strconv.ParseFloat(text, 64)
	if err != nil {
		until, err := http.ParseTime(text)
		if err != nil {
			return 0, false
		}
		if theirs, err := http.ParseTime(header.Get("Date")); err == nil {
			now = theirs
		}
		wait = until.Sub(now).Seconds()
	}
	if math.IsNaN(wait) {
		return 0, false
	}
	return int(math.Ceil(min(max(wait, 0), longestWait.Seconds()))), true
}
