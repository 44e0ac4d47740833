package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// longestPromptArgument bounds, in characters, what a caller can add to a prompt.
const longestPromptArgument = 32_000

// Prompt is a message that a person can start a conversation with.
type Prompt struct {
	Name        string
	Description string
	// Scopes must all be held to see or get the prompt.
	Scopes []string
	Args   *args.Schema
	// Keys and Expressions are for the linter.
	Keys        *yamldoc.Node
	Expressions []*expr.Expr

	text   *expr.Template
	attach []*expr.Template
}

// Prompts returns the read server's prompts, in the order written.
func (c *Catalog) Prompts() []*Prompt {
	var all []*Prompt
	for _, service := range c.Services {
		all = append(all, service.Prompts...)
	}
	return all
}

// Text fills in the prompt. A value goes in as it is, and an absent one as nothing.
func (p *Prompt) Text(ctx context.Context, arguments value.Object) (string, error) {
	vars := value.Object{{Name: "args", Value: arguments}}
	var text strings.Builder
	for _, part := range p.text.Parts() {
		text.WriteString(part.Text)
		if part.Expr == nil {
			continue
		}
		v, err := part.Expr.Optional(ctx, vars)
		if err != nil {
			return "", err
		}
		text.WriteString(value.Text(v))
	}
	return strings.TrimSpace(text.String()), nil
}

func (l *loader) loadPrompts(nodes map[*Service]*yamldoc.Node) {
	scopeOf := map[string]string{}
	for _, t := range l.catalog.ReadTools() {
		scopeOf[t.Name] = t.Scope
	}
	l.eachNamed(nodes, "prompts", func(service *Service, name string, entry yamldoc.Entry) {
		n := entry.Value.Only("description", "args", "text", "attach", "scope")
		declared := loadPromptArguments(n.Get("args"))
		text := n.Need("text", "write what the prompt says")
		scope := expr.NewScope(expr.Fields{"args": argumentsType(declared)}).For(expr.Sent)
		p := &Prompt{
			Name:        name,
			Description: strings.TrimSpace(n.Need("description", "say in one sentence what the prompt is for").Text()),
			Args:        l.compilePromptArguments(n.Get("args"), declared),
			text:        config.Compiled(text, scope.Template),
			attach:      l.loadAttachments(n.Get("attach"), scope),
		}
		p.Keys, p.Expressions = n, scope.Compiled()
		if own := n.Get("scope"); own != nil {
			p.Scopes = []string{config.LoadScope(own)}
		} else if p.Scopes = scopesNamedIn(text.RawText(), scopeOf); p.Scopes == nil {
			usual := nodes[service].Get("defaults").Get("read").Get("scope")
			p.Scopes = []string{cmp.Or(usual.RawText(), service.Name+":read")}
		}
		service.Prompts = append(service.Prompts, p)
	})
}

var word = regexp.MustCompile(`[A-Za-z0-9_-]+`)

// scopesNamedIn returns the scopes of the read tools that a text names. A
// write tool does not count, since no token for the read server has its scope.
func scopesNamedIn(text string, scopeOf map[string]string) []string {
	var scopes []string
	for _, name := range word.FindAllString(text, -1) {
		// A name may stand in Markdown's _emphasis_, or before a dash.
		if scope := cmp.Or(scopeOf[name], scopeOf[strings.Trim(name, "_-")]); scope != "" {
			scopes = append(scopes, scope)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

// loadPromptArguments declares each as a string, the only type that MCP gives a prompt.
func loadPromptArguments(n *yamldoc.Node) []args.Declared {
	var declared []args.Declared
	for _, entry := range n.Entries() {
		keys := entry.Value.Only("description", "optional", "default", "enum")
		schema := value.Object{{Name: "type", Value: value.String("string")}, {Name: "maxLength", Value: value.Int(longestPromptArgument)}}
		for _, key := range []string{"description", "default"} {
			if text := keys.Get(key).Text(); text != "" {
				schema = schema.With(key, value.String(text))
			}
		}
		if choices := keys.Get("enum"); choices != nil {
			schema = schema.With("enum", value.Strings(loadNames(choices)))
		}
		declared = append(declared, args.Declared{Name: entry.Name, Schema: schema, Optional: keys.Get("optional").Bool(false)})
	}
	return declared
}

func (l *loader) compilePromptArguments(n *yamldoc.Node, declared []args.Declared) *args.Schema {
	schema, problems := args.CompilePrompt(declared, l.catalog.Limits)
	noteArgumentProblems(problems, n, n)
	return schema
}
