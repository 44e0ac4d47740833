package endpoint

import (
	"context"

	"github.com/postern-mcp/postern/internal/args"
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

func (p *Prompt) members(result tool.Result) ([]byte, error) {
	said := texts("role", "user").With("content", texts("type", "text", "text", result.Text))
	members := append(member("description", value.String(p.Description)), ',')
	return append(members, member("messages", value.List{said})...), nil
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
