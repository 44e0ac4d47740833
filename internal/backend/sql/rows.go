package sql

import (
	"context"
	"fmt"
	"math"

	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// checkRowCount stops a statement that changed more or fewer rows than its author
// meant. Of several changing parts the largest is held to the bounds, and the
// others must each change a row unless the bounds allow none.
func checkRowCount(ctx context.Context, bounds *sqlspec.RowCount, vars value.Object, rows Rows) error {
	if bounds == nil {
		return nil
	}
	least, err := rowBound(ctx, bounds.Min, vars, 0)
	if err != nil {
		return err
	}
	most, err := rowBound(ctx, bounds.Max, vars, math.MaxInt64)
	if err != nil {
		return err
	}
	changed := rows.Changed
	if rows.partMissed && changed <= most {
		changed = 0
	}
	switch {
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

// changeInParts runs a statement that changes rows in its WITH clause, and then fetches the counts that it left.
func (s *Session) changeInParts(ctx context.Context, counting sqltext.Template, values value.Object) (Rows, error) {
	rows, err := s.run(ctx, Request{Template: counting, Values: values}, window{})
	if err != nil {
		return Rows{}, err
	}
	counts, err := s.run(ctx, Request{Template: sqltext.PartCounts}, window{})
	if err != nil {
		return Rows{}, err
	}
	for _, part := range counts.Rows {
		number, _ := part.(value.Object)[0].Value.(value.Number)
		count, _ := number.Int64()
		rows.Changed, rows.partMissed = max(rows.Changed, count), rows.partMissed || count == 0
	}
	return rows, nil
}
