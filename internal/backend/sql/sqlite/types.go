package sqlite

import (
	"database/sql/driver"
	"encoding/hex"
	"strconv"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

func bind(r sql.Request) []driver.NamedValue {
	arguments := make([]driver.NamedValue, len(r.Slots))
	for i, slot := range r.Slots {
		v := r.ValueOf(i)
		if list, ok := v.(value.List); ok && slot.Use.IsList() {
			v = exactItems(list)
		}
		arguments[i] = driver.NamedValue{Ordinal: i + 1, Value: valueOf(v)}
	}
	return arguments
}

func valueOf(v value.Value) driver.Value {
	switch v := v.(type) {
	case nil:
		return nil
	case value.Bool:
		return bool(v)
	case value.Number:
		return numberOf(v)
	case value.Bytes:
		return append([]byte{}, v...) // Never nil, which would be NULL.
	default:
		return value.Text(v)
	}
}

// numberOf is an integer or a double where one is exact, and else the digits.
func numberOf(n value.Number) driver.Value {
	if i, ok := n.Int64(); ok {
		return i
	}
	if f, err := strconv.ParseFloat(string(n), 64); err == nil && value.Equal(value.Float(f), n) {
		return f
	}
	if whole, ok := n.Whole(); ok {
		if i, ok := whole.Int64(); ok {
			return i
		}
	}
	return string(n)
}

// binaryItem marks a list's item as binary data, which JSON does not have.
const binaryItem = "postern_hex"

// exactItems keeps json_each from rounding a list's numbers, or taking its binary data for text.
func exactItems(list value.List) value.List {
	exact := make(value.List, len(list))
	for i, item := range list {
		switch item := item.(type) {
		case value.Number:
			exact[i] = decode(numberOf(item), "", value.Limits{})
		case value.Bytes:
			exact[i] = value.Strings([]string{binaryItem, hex.EncodeToString(item)})
		default:
			exact[i] = item
		}
	}
	return exact
}

// decode goes by a cell's storage class, and then by the type that its
// column was declared with, which SQLite does not enforce.
func decode(cell driver.Value, declared string, within value.Limits) value.Value {
	switch cell := cell.(type) {
	case int64:
		if (declared == "BOOLEAN" || declared == "BOOL") && (cell == 0 || cell == 1) {
			return value.Bool(cell == 1)
		}
		return value.Int(cell)
	case float64:
		return value.Float(cell)
	case string:
		if declared == "JSON" || declared == "JSONB" {
			return sql.JSONOrText([]byte(cell), within)
		}
		return value.String(cell)
	case []byte:
		return value.Bytes(cell)
	case time.Time: // The driver's reading of text under DATE, DATETIME or TIMESTAMP.
		if declared == "DATE" && cell.Equal(cell.Truncate(24*time.Hour)) {
			return value.String(cell.UTC().Format(time.DateOnly))
		}
		return value.String(cell.UTC().Format(time.RFC3339Nano))
	default:
		return nil
	}
}
