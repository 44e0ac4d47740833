package backend

import (
	"context"
	"net/http"

	httpapi "github.com/postern-mcp/postern/internal/backend/http"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// api is its own session, since one request knows nothing of another.
type api struct{ client *httpapi.Client }

func newHTTP(credential *catalog.Credential, options Options) (client, error) {
	c, err := httpapi.New(credential, options.Limits)
	if err != nil {
		return nil, err
	}
	return api{c}, nil
}

// HTTP returns the client of an HTTP service's credential, so that an effect
// shares its cached tokens with the look-ups around it.
func (c *Clients) HTTP(credential *catalog.Credential) *httpapi.Client {
	found, _ := c.clients[credential].(api)
	return found.client
}

func (a api) open(context.Context) (Session, error) { return a, nil }
func (a api) close()                                { a.client.Close() }

// check asks nothing, since no request is known to be harmless to every API.
func (api) check(context.Context) error { return nil }

// Close implements Session.
func (api) Close() {}

// Do implements Session.
func (a api) Do(ctx context.Context, request Request) (*Reply, error) {
	prepared, err := a.client.Prepare(ctx, request.Step.HTTP, request.Vars, request.Caller)
	if err != nil {
		return nil, err
	}
	answer, err := a.client.Read(prepared)
	if err != nil {
		return nil, err
	}
	reply := HTTPReply(answer)
	if answer.Refusal == nil && isEmpty(answer) && !continuesList(request) {
		reply.None = true
	}
	return reply, nil
}

// HTTPReply is an API's reply as the step engine sees it.
func HTTPReply(answer *httpapi.Reply) *Reply {
	reply := &Reply{
		Fields: value.Object{
			{Name: "status", Value: value.Int(answer.Status)},
			{Name: "headers", Value: answer.Headers},
			{Name: "links", Value: answer.Links},
			{Name: "body", Value: answer.Body},
			{Name: "text", Value: value.String(answer.Text)},
		},
		Value:   answer.Body,
		Text:    answer.Text,
		NotJSON: answer.NotJSON,
		None:    answer.Status == http.StatusNotFound,
	}
	if answer.Refusal != nil {
		reply.Refusal = &Refusal{Err: answer.Refusal}
	}
	return reply
}

// isEmpty reports whether the body is null or an empty list. No body at all,
// as after HEAD, is not a sign that nothing was found.
func isEmpty(answer *httpapi.Reply) bool {
	list, isList := answer.Body.(value.List)
	return (isList && len(list) == 0) || (answer.Body == nil && answer.NotJSON == nil && answer.Text != "")
}

// continuesList reports whether earlier pages had items, so that an empty one only ends the list.
func continuesList(request Request) bool {
	page, _ := request.Vars.Get("page").(value.Object)
	offset := page.Get("offset")
	return request.Step.FetchesPage && offset != nil && offset != value.Int(0)
}
