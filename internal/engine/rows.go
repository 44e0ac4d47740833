package engine

import (
	"context"
	"fmt"
	"math"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// checkRowCount stops a statement that changed more or fewer rows than its author meant.
func checkRowCount(ctx context.Context, step *catalog.Step, vars value.Object, reply *backend.Reply) error {
	if step.SQL == nil || step.SQL.Rows == nil {
		return nil
	}
	least, err := rowBound(ctx, step.SQL.Rows.Min, vars, 0)
	if err != nil {
		return err
	}
	most, err := rowBound(ctx, step.SQL.Rows.Max, vars, math.MaxInt64)
	if err != nil {
		return err
	}
	count, _ := reply.Fields.Get("changed").(value.Number)
	switch changed, _ := count.Int64(); {
	case changed < least:
		return tool.Errorf(tool.Rejected, "Nothing was changed: the call matched %d rows and needs at least %d. Check the ids with a read tool.", changed, least)
	case changed > most:
		return tool.Errorf(tool.Rejected, "Nothing was changed: the call matched %d rows and may change at most %d. Narrow it, or tell the user.", changed, most)
	default:
		return nil
	}
}

func rowBound(ctx context.Context, bound expr.Tree, vars value.Object, open int64) (int64, error) {
	if bound == nil {
		return open, nil
	}
	v, err := bound.Optional(ctx, vars)
	if err != nil {
		return 0, err
	}
	number, _ := v.(value.Number)
	whole, _ := number.Whole()
	count, ok := whole.Int64()
	if !ok {
		return 0, fmt.Errorf("`rows` is not a whole number but a %T", v)
	}
	return count, nil
}
