// Package httpwrite sends an HTTP request that changes something, at most once.
package httpwrite

import (
	"context"
	"errors"
	nethttp "net/http"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/internal/backend/spec"
)

// writer makes each effect one request. Whoever made its client checks and closes that.
type writer struct {
	client      *http.Client
	idempotency *spec.Idempotency
}

// New returns a Writer that sends each operation's id as its key, if idempotency is set.
func New(client *http.Client, idempotency *spec.Idempotency) backend.Writer {
	return writer{client, idempotency}
}

func (writer) Check(context.Context) error { return nil }
func (writer) Close()                      {}

func (w writer) Begin(_ context.Context, operationID string, _ bool) (backend.Effect, error) {
	return &effect{Message: backend.Message{Status: backend.Failed}, via: w, operationID: operationID}, nil
}

type effect struct {
	backend.Message
	via         writer
	operationID string
}

func (e *effect) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	prepared, err := e.via.client.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	if e.via.idempotency != nil {
		prepared.Header.Set(e.via.idempotency.Header, e.operationID)
	}
	response, err := Once(e.via.client.Transport(), func() { e.Status = backend.Unknown }).RoundTrip(prepared.Request)
	if err != nil {
		return nil, prepared.Unanswered(err)
	}
	defer response.Body.Close()
	if status.Succeeded(response.StatusCode) {
		e.Status, e.Incomplete = backend.Succeeded, status.Incomplete(response.StatusCode)
	} else if status.Of(response.StatusCode).NoEffect {
		e.Status = backend.Failed
	}
	answer, err := prepared.Receive(response)
	// Any other status stands whatever becomes of the body, but some APIs answer a failure with 200.
	if _, cut := errors.AsType[http.CutOffError](err); cut && response.StatusCode == nethttp.StatusOK {
		e.Status = backend.Unknown
	}
	if err != nil {
		return nil, err
	}
	return answer.ForEngine(), nil
}
