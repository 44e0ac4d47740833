package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// fit gives times and binary data the form that their columns hold. It also
// names the parameters that are instants, whatever form they have then.
func (c *conn) fit(ctx context.Context, r sql.Request) (_ sql.Request, instants []string, _ error) {
	inDoubt := func(v value.Value, _ sqltext.Place) bool { return sql.MayNeedFitting(v) }
	kinds, err := c.columns.KindsBeside(r, inDoubt, func(tables sqltext.Tables) ([]sql.Column, error) { return c.columnsOf(ctx, tables.Names) })
	if kinds == nil {
		return r, nil, refusalOf(err)
	}
	// A parameter gets a value for each kind of column that it meets.
	fitted := r
	fitted.Slots = slices.Clone(r.Slots)
	for i, kind := range kinds {
		if name := r.Slots[i].Name; sql.MayNeedFitting(r.Values.Get(name)) {
			name = fmt.Sprint(name, " ", kind)
			if kind&sql.TimeColumn != 0 || r.PlaceOf(i).Instant {
				instants = append(instants, name)
			}
			fitted.Slots[i].Name, fitted.Values = name, fitted.Values.With(name, r.Fitted(i, kind))
		}
	}
	return fitted, instants, nil
}

func (c *conn) columnsOf(ctx context.Context, tables []string) (columns []sql.Column, _ error) {
	rows, err := c.query(ctx, `SELECT t.name, c.name, c.cid + 1, upper(c.type) FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type IN ('table', 'view') AND upper(t.name) IN (SELECT value FROM json_each(?))`,
		[]driver.NamedValue{{Ordinal: 1, Value: value.Text(value.Strings(tables))}})
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for cells := make([]driver.Value, 4); ; {
		if err := rows.Next(cells); errors.Is(err, io.EOF) {
			return columns, nil
		} else if err != nil {
			return nil, err
		}
		text := func(i int) string { return strings.ToUpper(fmt.Sprint(cells[i])) }
		position, _ := cells[2].(int64)
		columns = append(columns, sql.Column{Table: text(0), Name: text(1), Position: int(position), Kind: kindOf(text(3))})
	}
}

// kindOf takes any column that is not for text to hold binary data, since one may be declared UUID, or not at all.
func kindOf(declared string) sql.Kind {
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("DATETIME") || has("TIMESTAMP"):
		return sql.TimeColumn
	case has("CHAR") || has("CLOB") || has("TEXT"):
		return sql.TextColumn
	default:
		return sql.BinaryColumn
	}
}
