package effect

import (
	"context"
	"net/http"

	"github.com/postern-mcp/postern/internal/backend"
	httpapi "github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// api makes each effect one HTTP request. Its client belongs to the runner's
// reads, which check and close it.
type api struct {
	client      *httpapi.Client
	idempotency *catalog.Idempotency
}

func (api) check(context.Context) error { return nil }
func (api) close()                      {}

func (a api) begin(_ context.Context, operationID string) (change, error) {
	return &httpChange{sent: sent{status: operation.Failed}, api: a, operationID: operationID}, nil
}

type httpChange struct {
	sent
	api         api
	operationID string
}

// Do implements backend.Session.
func (c *httpChange) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	prepared, err := c.api.client.Prepare(ctx, request.Step.HTTP, request.Vars, request.Caller)
	if err != nil {
		return nil, err
	}
	if c.api.idempotency != nil {
		prepared.Header.Set(c.api.idempotency.Header, c.operationID)
	}
	response, err := sendOnce(c.api.client.Transport(), func() { c.status = operation.Unknown }).RoundTrip(prepared.Request)
	if err != nil {
		return nil, prepared.Unanswered(err)
	}
	defer response.Body.Close()
	// The status stands whatever becomes of the body.
	c.status = httpOutcome(response.StatusCode)
	answer, err := prepared.Receive(response)
	if err != nil {
		return nil, err
	}
	return backend.HTTPReply(answer), nil
}

// httpOutcome takes a 4xx as proof of no effect, except the two by which a
// proxy says that it stopped waiting. A 3xx may point at what was just made.
func httpOutcome(status int) operation.Status {
	switch {
	case status/100 == 2:
		return operation.Succeeded
	case status/100 == 4 && status != http.StatusRequestTimeout && status != httpapi.StatusClientClosedRequest:
		return operation.Failed
	default:
		return operation.Unknown
	}
}
