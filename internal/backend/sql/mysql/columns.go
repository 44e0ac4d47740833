package mysql

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
)

// fit gives times and binary data the form that their columns hold, which the server would not do.
func (c *conn) fit(ctx context.Context, r sql.Request) (sql.Request, error) {
	kinds, err := c.columns.KindsBeside(r, func(tables []string) ([]sql.Column, error) { return c.columnsOf(ctx, tables) })
	for i, slot := range r.Slots {
		kind, asked := kinds[slot.Name]
		if !asked {
			continue
		}
		if slot.Use == sqltext.Time || r.PlaceOf(i).Instant && kind&sql.TextColumn == 0 {
			kind |= sql.TimeColumn
		}
		r.Values = r.Values.With(slot.Name, sql.Fit(r.Values.Get(slot.Name), kind))
	}
	return r, err
}

func (c *conn) columnsOf(ctx context.Context, tables []string) (columns []sql.Column, err error) {
	quoted := make([]string, len(tables))
	for i, name := range tables {
		quoted[i] = "'" + hex.EncodeToString([]byte(name)) + "'"
	}
	names := strings.ToUpper(strings.Join(quoted, ", "))
	var rows [][]string
	err = c.interruptible(ctx, func(ctx context.Context) (err error) {
		rows, err = c.wire.texts(ctx, `SELECT table_name, column_name, ordinal_position, data_type FROM information_schema.columns
			WHERE (table_schema = DATABASE() OR HEX(UPPER(table_schema)) IN (`+names+`)) AND HEX(UPPER(table_name)) IN (`+names+`)`)
		return err
	})
	for _, row := range rows {
		position, _ := strconv.Atoi(row[2])
		columns = append(columns, sql.Column{Table: strings.ToUpper(row[0]), Name: strings.ToUpper(row[1]), Position: position, Kind: kindOf(row[3])})
	}
	return columns, err
}

func kindOf(dataType string) sql.Kind {
	switch {
	case dataType == "datetime" || dataType == "timestamp":
		return sql.TimeColumn
	case strings.HasSuffix(dataType, "binary") || strings.HasSuffix(dataType, "blob"):
		return sql.BinaryColumn
	case strings.HasSuffix(dataType, "char") || strings.HasSuffix(dataType, "text") || dataType == "json":
		return sql.TextColumn
	default:
		return 0
	}
}
