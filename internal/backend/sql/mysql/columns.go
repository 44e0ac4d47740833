package mysql

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// fit gives each value the form that its column holds, which the server would not do.
func (c *conn) fit(ctx context.Context, r sql.Request) (sql.Request, error) {
	fitted, err := c.fitOnce(ctx, r)
	if refusal, refused := errors.AsType[*sql.Refusal](err); refused && refusal.InParameter {
		c.columns.Forget(r) // The column may have been altered.
		return c.fitOnce(ctx, r)
	}
	return fitted, err
}

func (c *conn) fitOnce(ctx context.Context, r sql.Request) (sql.Request, error) {
	inDoubt := func(v value.Value, place sqltext.Place) bool { return place.Equates() || sql.MayNeedFitting(v) }
	kinds, err := c.columns.KindsBeside(r, inDoubt, func(tables sqltext.Tables) ([]sql.Column, error) { return c.columnsOf(ctx, tables) })
	if kinds == nil {
		return r, err
	}
	// Each slot gets a value of its own, since one parameter may meet several columns.
	fitted := r
	fitted.Slots, fitted.Values = slices.Clone(r.Slots), make(value.Object, len(r.Slots))
	for i, kind := range kinds {
		v, err := fitSlot(r, i, kind)
		if err != nil {
			return r, err
		}
		fitted.Slots[i].Name = strconv.Itoa(i)
		fitted.Values[i] = value.Field{Name: fitted.Slots[i].Name, Value: v}
	}
	return fitted, nil
}

func fitSlot(r sql.Request, i int, kind sql.Kind) (value.Value, error) {
	slot, place := r.Slots[i], r.PlaceOf(i)
	// The server compares a text with a number as numbers: 'Ann' is 0, and '7 up' is 7.
	switch v := r.Values.Get(slot.Name); {
	case kind == sql.TextColumn && place.Equates():
		return asText(v), nil
	case kind == sql.NumberColumn && place.Equates():
		return asNumber(v, hasOtherUse(r, i))
	case slot.Use == sqltext.Time || place.Instant && kind&sql.TextColumn == 0:
		return r.Fitted(i, kind|sql.TimeColumn), nil
	default:
		return r.Fitted(i, kind), nil
	}
}

// hasOtherUse holds for :q in `id = :q OR name = :q`.
func hasOtherUse(r sql.Request, i int) bool {
	for other, slot := range r.Slots {
		if other != i && slot.Name == r.Slots[i].Name && slot.Use != sqltext.NullTest {
			return true
		}
	}
	return false
}

func asText(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Number:
		return value.String(v)
	case value.Bool:
		return map[value.Bool]value.String{false: "0", true: "1"}[v]
	case value.List:
		items := make(value.List, len(v))
		for i, item := range v {
			items[i] = asText(item)
		}
		return items
	default:
		return v
	}
}

var numeral = regexp.MustCompile(`^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$`)

// asNumber refuses a text that is not a number, as PostgreSQL does. If it may be meant for another column, it just equals none.
func asNumber(v value.Value, mayBeText bool) (value.Value, error) {
	isNoNumber := func(v value.Value) bool {
		text, isText := v.(value.String)
		return isText && !numeral.MatchString(string(text))
	}
	items, isList := v.(value.List)
	if !isList {
		items = value.List{v}
	}
	switch at := slices.IndexFunc(items, isNoNumber); {
	case at < 0:
		return v, nil
	case !mayBeText:
		return nil, &sql.Refusal{SQLState: "22P02", Message: "not a number: '" + value.Text(items[at]) + "'", InParameter: true}
	case isList:
		return slices.DeleteFunc(slices.Clone(items), isNoNumber), nil
	default:
		return value.Float(math.MaxFloat64), nil
	}
}

// columnsOf names each schema by itself, so that the server looks in no other.
func (c *conn) columnsOf(ctx context.Context, tables sqltext.Tables) (columns []sql.Column, err error) {
	names, schemas := make([]string, len(tables.Names)), []string{"DATABASE()"}
	for i, name := range tables.Names {
		names[i] = fmt.Sprintf("'%X'", name)
	}
	for _, schema := range tables.Schemas {
		schemas = append(schemas, fmt.Sprintf("_utf8mb4 x'%x'", schema))
	}
	queries := make([]string, len(schemas))
	for i, schema := range schemas {
		queries[i] = `SELECT table_name, column_name, ordinal_position, data_type FROM information_schema.columns
			WHERE table_schema = ` + schema + " AND HEX(UPPER(table_name)) IN (" + strings.Join(names, ", ") + ")"
	}
	var rows [][]string
	err = c.interruptible(ctx, func(ctx context.Context) (err error) {
		rows, err = c.wire.texts(ctx, strings.Join(queries, " UNION ALL "))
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
	case slices.Contains([]string{"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double"}, dataType):
		return sql.NumberColumn
	default:
		return sql.OtherColumn
	}
}
