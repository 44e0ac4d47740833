package mcp

import (
	"context"
	"slices"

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
	return target{tool: t, scopes: p.Scopes, sent: m.arguments}, true
}

func (p *Prompt) definition() mcp.Prompt {
	defined := mcp.Prompt{Name: p.Name, Description: p.Description}
	for _, a := range p.Args.Summaries() {
		defined.Arguments = append(defined.Arguments, mcp.PromptArgument{Name: a.Name, Description: a.Description, Required: a.Required})
	}
	return defined
}

func (e *endpoint) visiblePrompts(ctx context.Context, all []mcp.Prompt) []mcp.Prompt {
	caller := delegationOf(ctx).caller
	return slices.DeleteFunc(all, func(p mcp.Prompt) bool { return lacking(caller, e.prompts[p.Name].Scopes) != nil })
}

func (p *Prompt) get(ctx context.Context, _ mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	return handle(ctx, func(x *exchange, returned tool.Result) (*mcp.GetPromptResult, error) {
		messages, err := p.attachments(x)
		text := mcp.NewPromptMessage(mcp.RoleUser, mcp.NewTextContent(returned.Text))
		return mcp.NewGetPromptResult(p.Description, append(messages, text)), err
	})
}

func (p *Prompt) attachments(x *exchange) (messages []mcp.PromptMessage, _ error) {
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
			messages = append(messages, mcp.NewPromptMessage(mcp.RoleUser, contentsAsBlock(entry)))
		}
	}
	return messages, nil
}

// readAttached reads a resource for a prompt's caller, under the scope, the rate
// limit, the gates and the log line of any other read.
func (x *exchange) readAttached(uri string) ([]mcp.ResourceContents, error) {
	t, known := x.resources.find(uri)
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
	return read.contents(result)
}

func (x *exchange) runAttached() (tool.Result, error) {
	if lacked := lacking(x.call.Caller, x.scopes); lacked != nil {
		return tool.Result{}, tool.Errorf(tool.Forbidden, "The prompt attaches a resource that needs the scope %s. Sign in again and ask for it.", lacked[0])
	}
	if why := x.admit(); why != nil {
		return tool.Result{}, why
	}
	if err := x.parseArguments(); err != nil {
		return tool.Result{}, err
	}
	return x.tool.Run(x.r.Context(), x.call, x.arguments)
}
