package operation

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/text/fold"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const mostLocks = 100

// lock names something that no other write may touch meanwhile.
type lock struct {
	// folded ignores case, Unicode form and the space around each value. A backend
	// may take two such spellings for one thing, and a lock that is too wide is harmless.
	folded string
	// plain is the name without accents, as MySQL compares it, in each way that it reads ß.
	// A call holds these too. For a name in ASCII they are the same lock.
	plain [2]string
	// exact is the name in format 1.
	exact string
}

// locksOf names a call's locks. They span every caller and tool of each service that the call changes.
func locksOf(ctx context.Context, t *catalog.Tool, in engine.Input) ([]lock, error) {
	if len(t.Locks) == 0 {
		return nil, nil
	}
	vars := in.Vars()
	var locks []lock
	for _, template := range t.Locks {
		named, err := locksNamed(ctx, template, vars)
		if err != nil {
			return nil, err
		}
		locks = append(locks, named...)
	}
	if len(locks) > mostLocks {
		return nil, tooManyLocks()
	}
	var spanning []lock
	for _, service := range t.ChangedServices() {
		for _, l := range locks {
			spanning = append(spanning, l.in(service+" "))
		}
	}
	return spanning, nil
}

func (l lock) in(service string) lock {
	folded := service + foldCase(l.folded)
	plain := [2]string{folded, folded}
	if strings.ContainsFunc(l.folded, func(r rune) bool { return r < ' ' || r > '~' }) {
		plain = [2]string{service + strings.TrimSpace(fold.Name(l.folded)), service + strings.TrimSpace(fold.Name(strings.ReplaceAll(l.folded, "ß", "s")))}
	}
	return lock{folded: folded, plain: plain, exact: service + l.exact}
}

func foldCase(name string) string {
	return strings.TrimSpace(norm.NFKC.String(cases.Fold().String(norm.NFKC.String(name))))
}

// locksNamed gives one lock for each item of a value that is a list.
func locksNamed(ctx context.Context, template *expr.Template, vars value.Object) ([]lock, error) {
	locks := []lock{{}}
	for _, part := range template.Parts() {
		endings, err := lockPart(ctx, part, vars)
		if err != nil {
			return nil, err
		}
		if len(locks)*len(endings) > mostLocks {
			return nil, tooManyLocks()
		}
		var longer []lock
		for _, l := range locks {
			for _, ending := range endings {
				trimmed := ending
				if part.Expr != nil {
					trimmed = strings.TrimSpace(ending)
				}
				longer = append(longer, lock{folded: l.folded + trimmed, exact: l.exact + ending})
			}
		}
		locks = longer
	}
	return locks, nil
}

func lockPart(ctx context.Context, part expr.Part, vars value.Object) ([]string, error) {
	if part.Expr == nil {
		return []string{part.Text}, nil
	}
	v, err := part.Expr.Optional(ctx, vars)
	if err != nil {
		return nil, fmt.Errorf("naming a lock: %w", err)
	}
	items, isList := v.(value.List)
	if !isList || len(items) == 0 {
		items = value.List{v}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		// 5 and 5.0 are one thing, and so one lock.
		if texts[i] = string(value.Canonical(item)); strings.HasPrefix(texts[i], `"`) || item == nil {
			texts[i] = value.Text(item)
		}
		if texts[i] == "" || texts[i] == "[]" {
			return nil, tool.Errorf(tool.InvalidArguments, "%s names what this call changes, so it cannot be absent or empty. Send the call again with a value for it.", subjectOf(part.Expr))
		}
	}
	return texts, nil
}

func subjectOf(e *expr.Expr) string {
	for _, path := range e.Uses() {
		if len(path) > 1 && path[0] == "args" {
			return path[1:].String()
		}
	}
	return "A value"
}

func tooManyLocks() error {
	return tool.Errorf(tool.TooLarge, "One call may change at most %d things. Split it into smaller calls.", mostLocks)
}
