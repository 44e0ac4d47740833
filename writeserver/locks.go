package writeserver

import (
	"context"
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const mostLocks = 100

// locksOf names a call's locks. They span every caller and tool of the service that the call changes.
func locksOf(ctx context.Context, t *catalog.Tool, in engine.Input) ([]string, error) {
	if len(t.Locks) == 0 {
		return nil, nil
	}
	vars := in.Vars()
	var locks []string
	for _, template := range t.Locks {
		names, err := lockNames(ctx, template, t.Effect.Service.Name+" ", vars)
		if err != nil {
			return nil, err
		}
		locks = append(locks, names...)
	}
	if len(locks) > mostLocks {
		return nil, tooManyLocks()
	}
	return locks, nil
}

// lockNames gives one lock for each item of a value that is a list.
func lockNames(ctx context.Context, template *expr.Template, prefix string, vars value.Object) ([]string, error) {
	names := []string{prefix}
	for _, part := range template.Parts() {
		endings, err := lockPart(ctx, part, vars)
		if err != nil {
			return nil, err
		}
		if len(names)*len(endings) > mostLocks {
			return nil, tooManyLocks()
		}
		var longer []string
		for _, name := range names {
			for _, ending := range endings {
				longer = append(longer, name+ending)
			}
		}
		names = longer
	}
	return names, nil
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
