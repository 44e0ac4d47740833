package expr

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Template is a text with expressions in ${…}. $${ stands for a plain ${.
type Template struct{ parts []Part }

// Part is a run of the author's text or, where Expr is set, one expression.
type Part struct {
	Text string
	Expr *Expr
	// Segments is set if the expression is segments(…), whose value may span the segments of a path.
	Segments bool
}

// Template compiles a text.
func (s *Scope) Template(text string) (*Template, error) {
	t := &Template{}
	for text != "" {
		before, rest, found := strings.Cut(text, "${")
		if plain, escaped := strings.CutSuffix(before, "$"); found && escaped {
			t.parts, text = append(t.parts, Part{Text: plain + "${"}), rest
			continue
		}
		if before != "" {
			t.parts = append(t.parts, Part{Text: before})
		}
		if !found {
			break
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New("a ${ is never closed; add the }, or write $${ for a plain ${")
		}
		e, err := s.Expr(rest[:end])
		if err != nil {
			return nil, err
		}
		e.inMessage = s.use == Shown
		t.parts, text = append(t.parts, Part{Expr: e, Segments: e.segments}), rest[end+1:]
	}
	return t, nil
}

// Plain returns a template that is just the text, whatever that holds.
func Plain(text string) *Template { return &Template{parts: []Part{{Text: text}}} }

// lexeme matches a brace or one of CEL's strings: raw or not, in three quotes or one.
var lexeme = regexp.MustCompile(`(?s)[{}]` +
	`|[rR](?:""".*?"""|'''.*?'''|"[^"]*"|'[^']*')` +
	`|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\.|[^\\"])*"|'(?:\\.|[^\\'])*'`)

// closingBrace finds the end of an expression, past its own braces and strings.
func closingBrace(text string) int {
	for at, depth := 0, 0; ; {
		match := lexeme.FindStringIndex(text[at:])
		if match == nil {
			return -1
		}
		switch text[at+match[0]] {
		case '{':
			depth++
		case '}':
			if depth--; depth < 0 {
				return at + match[0]
			}
		}
		at += match[1]
	}
}

// DeclaredAt notes the scalar that holds the text.
func (t *Template) DeclaredAt(n *yamldoc.Node) {
	for _, part := range t.parts {
		if part.Expr != nil {
			part.Expr.DeclaredAt(n)
		}
	}
}

// Parts returns the pieces in order, for a user that escapes each value for its place.
func (t *Template) Parts() []Part { return t.parts }

// Uses returns what the expressions read. A nil Template reads nothing.
func (t *Template) Uses() []Path {
	if t == nil {
		return nil
	}
	var paths []Path
	for _, part := range t.parts {
		paths = append(paths, part.Expr.Uses()...)
	}
	return paths
}

// Optional returns the template's value. A single ${…} keeps its type, and
// the whole is null if any expression in it is absent or null.
func (t *Template) Optional(ctx context.Context, vars value.Object) (value.Value, error) {
	var text strings.Builder
	for _, part := range t.parts {
		if part.Expr == nil {
			text.WriteString(part.Text)
			continue
		}
		v, err := part.Expr.Optional(ctx, vars)
		switch {
		case err != nil || len(t.parts) == 1:
			return v, err
		case v == nil:
			return nil, t.incomplete(part.Expr)
		}
		text.WriteString(value.Text(v))
	}
	return value.String(text.String()), nil
}

// isSentArgument reports whether the template is just an argument that the call has.
func (t *Template) isSentArgument(vars value.Object) bool {
	if len(t.parts) != 1 || t.parts[0].Expr == nil {
		return false
	}
	sent, _ := vars.Get(arguments).(value.Object)
	_, found := sent.Lookup(t.parts[0].Expr.argument)
	return found
}

// Message words the template for a reader. It cannot fail, since a refusal
// must stand even where one of its values cannot be had.
func (t *Template) Message(ctx context.Context, vars value.Object) string {
	var text strings.Builder
	for _, part := range t.parts {
		text.WriteString(part.Text)
		if part.Expr == nil {
			continue
		}
		if v, _ := part.Expr.Optional(ctx, vars); v != nil {
			text.WriteString(value.Quote(v))
		} else {
			text.WriteString("(none)")
		}
	}
	return strings.TrimSpace(text.String())
}

// Quotes joins what a Message shows of the expressions that read only what is wanted. The author's own text is left out.
func (t *Template) Quotes(ctx context.Context, vars value.Object, wanted func(Path) bool) string {
	var quotes []string
	for _, part := range t.parts {
		if uses := part.Expr.Uses(); len(uses) == 0 || slices.ContainsFunc(uses, func(p Path) bool { return !wanted(p) }) {
			continue
		}
		if v, _ := part.Expr.Optional(ctx, vars); v != nil {
			quotes = append(quotes, value.Quote(v))
		}
	}
	return strings.TrimSpace(strings.Join(quotes, "; "))
}
