// Package status is the one table of what an HTTP status means, from an API or from an upstream MCP server.
package status

import (
	"fmt"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/tool"
)

// Meaning is what a status other than 2xx says.
type Meaning struct {
	Code   tool.Code
	Advice string
	// NoEffect is set if a write that got the status changed nothing.
	NoEffect bool
}

// Statuses by which a proxy says that it, or its client, hung up while the server may have gone on.
const (
	nginxNoResponse   = 444
	balancerHungUp    = 460
	nginxClientHungUp = 499
)

// Succeeded reports whether the status is a 2xx.
func Succeeded(status int) bool { return status/100 == 2 }

// Incomplete words what a 2xx to a write leaves undone, or is empty.
func Incomplete(status int) string {
	switch status {
	case http.StatusAccepted:
		return "The service has only accepted this request. It is not done yet, and may still fail. Do not send it again; check with a read tool."
	case http.StatusMultiStatus:
		return "The service may have done only a part of this request. Do not send it again; check each part, in this result or with a read tool."
	default:
		return ""
	}
}

// Of takes a 4xx as proof of no effect, except those that can follow one.
func Of(status int) Meaning {
	const noEffect, inDoubt = true, false
	const refused = "The service refused the request. Tell the user, and give them the reference."
	switch status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestedRangeNotSatisfiable:
		return Meaning{tool.InvalidArguments, "The service did not accept these values. Check each against its description, and call again.", noEffect}
	case http.StatusUnauthorized, http.StatusProxyAuthRequired:
		return Meaning{tool.Unavailable, "The service refused the credential that this tool uses, which is no fault of this call. Try once more; if that fails too, tell the user.", noEffect}
	case http.StatusForbidden:
		return Meaning{tool.Forbidden, "The service does not allow this tool to do that. Tell the user.", noEffect}
	case http.StatusNotFound, http.StatusGone:
		return Meaning{tool.NotFound, "The service has no such item. Check the arguments, or look the item up with another tool.", noEffect}
	case http.StatusConflict, http.StatusPreconditionFailed, http.StatusLocked:
		return Meaning{tool.Rejected, "The service refused, since the item's present state does not allow this. Read it again, or tell the user.", noEffect}
	case http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong, http.StatusRequestHeaderFieldsTooLarge:
		return Meaning{tool.TooLarge, "The service takes no request this large. Send shorter or fewer values.", noEffect}
	case http.StatusTooManyRequests:
		return Meaning{tool.RateLimited, "The service is getting too many calls. Send the same call again after a pause.", noEffect}
	case http.StatusRequestTimeout, http.StatusGatewayTimeout, balancerHungUp, nginxClientHungUp:
		return Meaning{tool.Timeout, "The service ran out of time. Try again, or ask for less.", inDoubt}
	case http.StatusNotAcceptable, http.StatusFailedDependency, nginxNoResponse:
		// A framework picks its reply's format after the handler has run, and a 424 says that some other part failed.
		return Meaning{tool.Rejected, refused, inDoubt}
	}
	switch status / 100 {
	case 3: // It may point at what was just made.
		return Meaning{tool.Internal, "The service answered with a redirect that the gateway does not follow. Tell the user, and give them the reference.", inDoubt}
	case 4:
		return Meaning{tool.Rejected, refused, noEffect}
	default:
		return Meaning{tool.Unavailable, "The service failed on its side. Try again in a little while.", inDoubt}
	}
}

// Error words a status for a model, with the wait that the response's header asks for.
func Error(status int, header http.Header) *tool.Error {
	seconds, waits := retryAfter(header, time.Now())
	// Some APIs refuse a caller who is over its quota with 403.
	if status == http.StatusForbidden && (waits || quotaIsSpent(header)) {
		status = http.StatusTooManyRequests
	}
	meaning := Of(status)
	e := tool.Errorf(meaning.Code, "%s", meaning.Advice)
	if waits && e.Retry == tool.SameCall {
		e.Message += fmt.Sprintf(" Wait %d s first.", seconds)
		e = ratelimit.RetryAfter(e, time.Duration(seconds)*time.Second)
	}
	return e
}
