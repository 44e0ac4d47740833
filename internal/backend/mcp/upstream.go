// Package mcp calls the tools of another MCP server: a remote one over
// Streamable HTTP, or a child process over stdio. It speaks both eras of the
// protocol, and offers the upstream nothing in return: no sampling, elicitation or roots.
package mcp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Options describes one upstream under one credential. Exactly one of Remote and Child is set.
type Options struct {
	Remote *Remote
	Child  *Child
	Limits value.Limits
	Logger *slog.Logger
}

// Variable is a header or an environment variable. Value is asked on each use.
type Variable struct {
	Name  string
	Value credential.Source
	// Secret hides the value wherever the upstream repeats it.
	Secret bool
}

// Call is one call of an upstream's tool.
type Call struct {
	Caller tool.Caller
	Tool   string
	Args   value.Object
	// Pin, if set, must be the Pin of the tool's definition.
	Pin string
	// Safe vouches that the tool only reads, whatever it declares.
	Safe bool
	// Fixed is set if nothing in Args is the model's, so that it cannot mend them.
	Fixed bool
}

// Once is how a call that may change something leaves.
type Once struct {
	// Transport derives from base one that cannot send a request twice, and
	// that calls onDispatch before the first byte can leave.
	Transport func(base *http.Transport, onDispatch func()) http.RoundTripper
	// OnDispatch is called on Send's goroutine. Until then nothing of the call has left.
	OnDispatch func()
}

// Client reaches one upstream. It connects when first needed, and again after
// a connection is lost. Its errors are *tool.Error, and hold no secret.
type Client struct {
	pool   *pool
	dialer dialer
	limits value.Limits
	now    func() time.Time
}

// New fails on a setting that is missing. It starts nothing and does not touch the network.
func New(options Options) (*Client, error) {
	c := &Client{limits: options.Limits, now: time.Now}
	var err error
	if options.Child != nil {
		c.dialer, err = newChildDialer(*options.Child, options.Limits.ReplyBytes, options.Logger)
	} else {
		c.dialer, err = newRemoteDialer(*options.Remote, options.Limits.ReplyBytes)
	}
	if err != nil {
		return nil, err
	}
	c.pool = newPool(c.dialer, func() time.Time { return c.now() })
	return c, nil
}

// Read calls a tool that declares readOnlyHint, or that the call vouches for.
func (c *Client) Read(ctx context.Context, call Call) (*Result, error) {
	result, err := c.call(ctx, call, nil)
	if forgotten(err) {
		result, err = c.call(ctx, call, nil)
	}
	return result, explain(ctx, call, err)
}

// Send calls any tool, and sends the call at most once. NotRun and SessionEnded
// tell what an error proves.
func (c *Client) Send(ctx context.Context, call Call, once Once) (*Result, error) {
	result, err := c.call(ctx, call, &once)
	return result, explain(ctx, call, err)
}

func (c *Client) call(ctx context.Context, call Call, once *Once) (*Result, error) {
	held, tools, err := c.prepare(ctx, call.Caller)
	if err != nil {
		return nil, err
	}
	defer c.pool.release(held)
	definition, err := tools.admit(call, once == nil)
	if err != nil {
		return nil, err
	}
	params := value.Object{{Name: "name", Value: value.String(call.Tool)}, {Name: "arguments", Value: call.Args}}
	r := request{caller: call.Caller, id: held.connection.lastID.Add(1), method: methodCall, params: params, definition: definition, once: once}
	answer, err := held.connection.ask(ctx, r)
	if err != nil {
		c.tidyAfter(ctx, held, r, err)
		return nil, err
	}
	if err := admission.Hold(ctx, admission.Parsed(answer.result)); err != nil {
		return nil, err
	}
	return parseResult(answer, c.limits)
}

// tidyAfter retires the connection if a call's failure shows it to be gone, and
// cancels a read that nobody waits for. A write is left to finish.
func (c *Client) tidyAfter(ctx context.Context, held *slot, r request, err error) {
	refusal, refused := errors.AsType[*Refusal](err)
	switch {
	case forgotten(err), ctx.Err() == nil && errors.Is(err, errBroken):
		c.pool.retire(held)
	case refused && refusal.mayBeOfSession():
		// A tool's own error looks the same, and must not end a session that others
		// use. Only a dead session has its list refused too, which retires it.
		held.connection.listing.Store(nil)
		_, err := c.tools(ctx, held, r.caller)
		refusal.sessionLost = deadSession(err)
	case !refused && ctx.Err() != nil && r.once == nil:
		c.pool.later(held, func(ctx context.Context) {
			// The upstream may ignore it, so its failure changes nothing.
			_ = held.connection.wire.notify(ctx, r.caller, notification(methodCancelled, map[string]any{"requestId": r.id}))
		})
	}
}

// prepare returns a connection to release, and the tools that it offers. An old
// connection that turns out to be gone is replaced, since no call has used it yet.
func (c *Client) prepare(ctx context.Context, caller tool.Caller) (*slot, toolList, error) {
	for replaced := false; ; replaced = true {
		held, err := c.pool.acquire(ctx, caller)
		if err != nil {
			return nil, nil, &notReadyError{err}
		}
		tools, err := c.tools(ctx, held, caller)
		if err == nil {
			return held, tools, nil
		}
		c.pool.release(held)
		if gone := deadSession(err) || errors.Is(err, errBroken); replaced || !gone {
			return nil, nil, &notReadyError{err}
		}
	}
}

// Check connects and lists the tools, unless that needs a caller's token.
func (c *Client) Check(ctx context.Context) error {
	if c.dialer.perCaller() {
		return nil
	}
	held, _, err := c.prepare(ctx, tool.Caller{})
	if err == nil {
		c.pool.release(held)
	}
	return err
}

// Close ends every session, and returns once a child has stopped.
func (c *Client) Close() {
	c.pool.close()
	c.dialer.close()
}
