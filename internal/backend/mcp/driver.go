package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/mcp/mcpspec"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
)

// plainVariables are what programs need to start. They hold no secret, and replies hold their values, as in a file's path.
var plainVariables = []string{"PATH", "HOME", "TMPDIR", "USER", "LANG", "LC_ALL", "TZ", "NODE_ENV"}

// NewDriver implements backend.NewDriver. The driver is a *Client.
func NewDriver(c *catalog.Credential, o backend.Options) (backend.Driver, error) {
	options := Options{Limits: o.Limits, Logger: o.Logger.With("credential", c.String())}
	switch login := c.Login.(type) {
	case *mcpspec.Child:
		options.Child = &Child{Command: login.Command, Dir: login.Dir}
		for _, variable := range login.Env {
			options.Child.Env = append(options.Child.Env, Variable{Name: variable.Name, Value: variable.Value.Resolve, Secret: !slices.Contains(plainVariables, variable.Name)})
		}
	case *httpspec.Login:
		presenting, err := login.Credential(o.Accounts)
		if err != nil {
			return nil, err
		}
		options.Remote = &Remote{URL: login.URL.ResolveURL, PathSecrets: login.PathSecrets, Credential: presenting}
		for _, header := range login.Headers {
			_, public := header.Value.Written()
			options.Remote.Headers = append(options.Remote.Headers, Variable{Name: header.Name, Value: header.Value.Resolve, Secret: !public})
		}
	}
	client, err := New(options)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Open implements backend.Driver.
func (c *Client) Open(context.Context) (backend.Session, error) { return session{c}, nil }

// session holds nothing, since the upstream's own sessions outlast a call.
type session struct{ client *Client }

func (session) Close() {}

func (s session) Do(ctx context.Context, request backend.Request) (*backend.Reply, error) {
	call, err := CallOf(ctx, request)
	if err != nil {
		return nil, err
	}
	result, err := s.client.Read(ctx, call)
	if err != nil {
		return FailureOf(err)
	}
	reply := ReplyOf(result)
	reply.None = !result.IsError && result.IsEmpty() && !request.ContinuesList()
	return reply, nil
}

// CallOf fills in the arguments of an MCP step.
func CallOf(ctx context.Context, request backend.Request) (Call, error) {
	step := request.Step.Request.(*mcpspec.Request)
	call := Call{Caller: request.Caller, Tool: step.Tool, Pin: step.Pin, Safe: request.Step.Safe}
	call.Fixed = !slices.ContainsFunc(step.Uses(), func(path expr.Path) bool { return path[0] != "caller" })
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

// Describe is drivers.Describe for an upstream.
func Describe(ctx context.Context, request backend.Request) (value.Object, error) {
	call, err := CallOf(ctx, request)
	return value.Object{{Name: "tool", Value: value.String(call.Tool)}, {Name: "arguments", Value: call.Args}}, err
}

// ReplyOf is an upstream's result as the step engine sees it.
func ReplyOf(result *Result) *backend.Reply {
	reply := &backend.Reply{
		Fields: value.Object{
			{Name: "body", Value: result.Body},
			{Name: "text", Value: value.String(result.Text)},
			{Name: "is_error", Value: value.Bool(result.IsError)},
		},
		Value:   result.Body,
		Text:    result.Text,
		Content: result.Content,
		Items:   result.Items,
		NotJSON: result.NotJSON,
	}
	if result.Body == nil {
		reply.Value = value.Object{{Name: "text", Value: value.String(result.Text)}}
	}
	if result.IsError {
		reply.Refusal = &backend.Refusal{Err: result.Refusal()}
	}
	return reply
}

// FailureOf lets `errors` see a refusal of the call's arguments, which one
// upstream gives as isError and another as a JSON-RPC error. It sees no other
// failure, so that a rule with `effect: none` cannot take a crash for a refusal.
func FailureOf(err error) (*backend.Reply, error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || !refusal.OfTheCall() {
		return nil, err
	}
	reply := ReplyOf(&Result{Text: refusal.Message, IsError: true})
	reply.Refusal.Err = err
	return reply, nil
}
