package mcp

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Prompt is a message that can be served.
type Prompt struct {
	Name, Description string
	// Scopes must all be held.
	Scopes []string
	Args   *args.Schema
	// Text gets only arguments that passed every check.
	Text func(ctx context.Context, arguments value.Object) (string, error)
	// Attach, if set, gives the URIs of the resources that go before the text.
	Attach func(ctx context.Context, arguments value.Object) ([]string, error)
}

// target runs the prompt as if it were a tool. A nil Prompt has none.
func (p *Prompt) target(m message) (target, bool) {
	if p == nil {
		return target{}, false
	}
	run := func(ctx context.Context, _ tool.Call, arguments value.Object) (tool.Result, error) {
		text, err := p.Text(ctx, arguments)
		return tool.Result{Text: text}, err
	}
	t := &Tool{Tool: tool.Tool{Name: p.Name}, Args: p.Args, Run: run}
	return target{tool: t, scopes: p.Scopes, sent: m.arguments, members: p.members}, true
}

func (p *Prompt) members(x *exchange, result tool.Result) ([]byte, error) {
	blocks, err := p.attachments(x)
	if err != nil {
		return nil, err
	}
	var messages value.List
	for _, block := range append(blocks, texts("type", "text", "text", result.Text)) {
		messages = append(messages, texts("role", "user").With("content", block))
	}
	members := append(member("description", value.String(p.Description)), ',')
	return append(members, member("messages", messages)...), nil
}

func (p *Prompt) attachments(x *exchange) (blocks []value.Object, _ error) {
	if p.Attach == nil {
		return nil, nil
	}
	uris, err := p.Attach(x.r.Context(), x.arguments)
	if err != nil {
		return nil, err
	}
	for _, uri := range uris {
		entries, err := x.readAttached(uri)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			blocks = append(blocks, contentsAsBlock(entry))
		}
	}
	return blocks, nil
}

// readAttached reads a resource for a prompt's caller, under the scope, the rate
// limit, the gates and the log line of any other read.
func (x *exchange) readAttached(uri string) (entries []value.Object, err error) {
	v, t, known := x.resources.find(uri)
	if !known {
		return nil, tool.Errorf(tool.NotFound, noSuchResource)
	}
	read := x.begin(x.w, x.r, x.call.Caller, message{method: mcp.MethodResourcesRead, name: uri}, t, x.place)
	read.call.Reference = x.call.Reference
	result, err := read.runAttached()
	if err != nil {
		// Only the read knows what to keep out of the log.
		why := tool.AsError(err)
		read.logError(why.Code, err)
		return nil, why.Because(nil)
	}
	read.logSuccess()
	return v.contents(uri, result)
}

func (x *exchange) runAttached() (result tool.Result, err error) {
	if lacked := lacking(x.call.Caller, x.scopes); lacked != nil {
		return result, tool.Errorf(tool.Forbidden, "The prompt attaches a resource that needs the scope %s. Sign in again and ask for it.", lacked[0])
	}
	if why := x.place.Use(x.tool.Services...); why != nil {
		return result, why
	}
	if wait, ok := x.limiter.Allow(x.call.Caller.Principal()); !ok {
		return result, tooManyCalls(wait)
	}
	if x.arguments, err = x.tool.Args.Parse(x.sent, &x.call); err != nil {
		return result, err
	}
	return x.tool.Run(x.r.Context(), x.call, x.arguments)
}

func promptLists(prompts []Prompt) *lists {
	entries := make([]listed, len(prompts))
	for i, p := range prompts {
		arguments := value.List{}
		for _, a := range p.Args.Summaries() {
			arguments = append(arguments, texts("name", a.Name, "description", a.Description).With("required", value.Bool(a.Required)))
		}
		entry := texts("name", p.Name, "description", p.Description).With("arguments", arguments)
		entries[i] = listed{name: p.Name, scopes: p.Scopes, encoded: value.JSON(entry)}
	}
	return newLists("prompts", entries)
}
