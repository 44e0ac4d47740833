package backend

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern-mcp/postern/auth/credential"
	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// mcpServer is its own session: the upstream's sessions outlast a call.
type mcpServer struct{ client *upstream.Client }

func newUpstream(c *catalog.Credential, o Options) (client, error) {
	options := upstream.Options{Limits: o.Limits, Logger: o.Logger.With("credential", c.String())}
	if service := c.Service; len(service.Command) > 0 {
		options.Child = &upstream.Child{Command: service.Command, Dir: service.Dir}
		for _, variable := range c.Env {
			options.Child.Env = append(options.Child.Env, upstream.Variable{Name: variable.Name, Value: variable.Value.Resolve, Secret: true})
		}
	} else {
		presenting, err := credential.New(c.Auth)
		if err != nil {
			return nil, err
		}
		options.Remote = &upstream.Remote{URL: service.URL.ResolveURL, Credential: presenting}
		for _, header := range service.Headers {
			_, public := header.Value.Written()
			options.Remote.Headers = append(options.Remote.Headers, upstream.Variable{Name: header.Name, Value: header.Value.Resolve, Secret: !public})
		}
	}
	made, err := upstream.New(options)
	if err != nil {
		return nil, err
	}
	return mcpServer{made}, nil
}

// Upstream returns the client of an MCP service's credential, so that an effect
// shares its session or its child with the look-ups around it.
func (c *Clients) Upstream(credential *catalog.Credential) *upstream.Client {
	found, _ := c.clients[credential].(mcpServer)
	return found.client
}

func (s mcpServer) open(context.Context) (Session, error) { return s, nil }
func (s mcpServer) check(ctx context.Context) error       { return s.client.Check(ctx) }
func (s mcpServer) close()                                { s.client.Close() }

// Close implements Session.
func (mcpServer) Close() {}

// Do implements Session.
func (s mcpServer) Do(ctx context.Context, request Request) (*Reply, error) {
	call, err := UpstreamCall(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := s.client.Read(ctx, call)
	if err != nil {
		return UpstreamFailure(err)
	}
	reply := UpstreamReply(result)
	reply.None = !result.IsError && result.IsEmpty() && !continuesList(request)
	return reply, nil
}

// UpstreamCall fills in the arguments of an MCP step.
func UpstreamCall(ctx context.Context, request Request) (upstream.Call, error) {
	step := request.Step.MCP
	call := upstream.Call{Caller: request.Caller, Tool: step.Tool, Pin: step.Pin, Safe: request.Step.Safe}
	if step.Args == nil {
		return call, nil
	}
	arguments, err := step.Args.Optional(ctx, request.Vars)
	if err != nil {
		return call, fmt.Errorf("the upstream's arguments: %w", err)
	}
	var isObject bool
	if call.Args, isObject = arguments.(value.Object); !isObject && arguments != nil {
		return call, fmt.Errorf("the upstream's arguments are not a map but a %T", arguments)
	}
	return call, nil
}

// UpstreamReply is an upstream's result as the step engine sees it.
func UpstreamReply(result *upstream.Result) *Reply {
	reply := &Reply{
		Fields: value.Object{
			{Name: "body", Value: result.Body},
			{Name: "text", Value: value.String(result.Text)},
			{Name: "is_error", Value: value.Bool(result.IsError)},
		},
		Value:   result.Body,
		Text:    result.Text,
		Content: result.Content,
		NotJSON: result.NotJSON,
	}
	if result.Body == nil {
		reply.Value = value.Object{{Name: "text", Value: value.String(result.Text)}}
	}
	if result.IsError {
		reply.Refusal = &Refusal{Err: result.Refusal()}
	}
	return reply
}

// UpstreamFailure lets `errors` see a refusal of the call's arguments, which one
// upstream gives as isError and another as a JSON-RPC error. It sees no other
// failure, so that a rule with `effect: none` cannot take a crash for a refusal.
func UpstreamFailure(err error) (*Reply, error) {
	refusal, ok := errors.AsType[*upstream.Refusal](err)
	if !ok || !refusal.OfTheCall() {
		return nil, err
	}
	reply := UpstreamReply(&upstream.Result{Text: refusal.Message, IsError: true})
	reply.Refusal.Err = err
	return reply, nil
}
