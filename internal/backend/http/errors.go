package http

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/tool"
)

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
func (r *Request) refusal(response *http.Response) error {
	return r.because(status.Error(response.StatusCode, response.Header), "status "+strconv.Itoa(response.StatusCode))
}
