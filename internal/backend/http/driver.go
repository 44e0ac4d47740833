package http

import (
	"context"
	"net/http"
	"strings"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Open implements backend.Driver.
func (c *Client) Open(context.Context) (backend.Session, error) { return session{c}, nil }

// Check asks nothing, since no request is known to be harmless to every API.
func (*Client) Check(context.Context) error { return nil }

// session holds nothing, since one request knows nothing of another.
type session struct{ client *Client }

func (session) Close() {}

func (s session) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	prepared, err := s.client.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	answer, err := s.client.Read(prepared)
	if err != nil {
		return nil, err
	}
	if answer.Status == http.StatusAccepted && answer.NotJSON == nil && isBlank(answer.Body) {
		answer.Refusal = prepared.because(tool.Errorf(tool.Unavailable, "The service is still preparing its answer. Try again in a little while."), "status 202")
	}
	reply := answer.ForEngine()
	if answer.Refusal == nil && isEmpty(answer) && !request.ContinuesList() {
		reply.None = true
	}
	return reply, nil
}

// ForEngine is the reply as the step engine sees it.
func (r *Reply) ForEngine() *backend.Reply {
	reply := &backend.Reply{
		Fields: value.Object{
			{Name: "status", Value: value.Int(r.Status)},
			{Name: "headers", Value: r.Headers},
			{Name: "links", Value: r.Links},
			{Name: "body", Value: r.Body},
			{Name: "text", Value: value.String(r.Text)},
		},
		Status:  r.Status,
		Value:   r.Body,
		Text:    r.Text,
		Content: r.Content,
		NotJSON: r.NotJSON,
		None:    r.Status == http.StatusNotFound,
	}
	if r.Status == http.StatusOK && r.NotJSON != nil {
		start := strings.ToLower(value.Shorten(strings.TrimSpace(r.Text), 20))
		reply.Garbled = strings.HasPrefix(start, "{") || strings.HasPrefix(start, "<!doctype html") || strings.HasPrefix(start, "<html")
	}
	if r.ShowsText {
		reply.Value = value.Object{{Name: "text", Value: value.String(r.Text)}}
	}
	if r.Refusal != nil {
		reply.Refusal = &backend.Refusal{Err: r.Refusal}
	}
	return reply
}

func isBlank(body value.Value) bool {
	return body == nil || value.Equal(body, value.List{}) || value.Equal(body, value.Object{})
}

// isEmpty reports whether the body is null or an empty list. No body at all,
// as after HEAD, is not a sign that nothing was found.
func isEmpty(answer *Reply) bool {
	list, isList := answer.Body.(value.List)
	return (isList && len(list) == 0) || (answer.Body == nil && answer.NotJSON == nil && answer.Text != "")
}
