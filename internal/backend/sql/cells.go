package sql

import (
	"bytes"
	"database/sql/driver"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
)

// DeclaredTypes names the type of each column, where the driver knows it.
func DeclaredTypes(rows driver.Rows) []string {
	declared := make([]string, len(rows.Columns()))
	if typed, ok := rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		for i := range declared {
			declared[i] = typed.ColumnTypeDatabaseTypeName(i)
		}
	}
	return declared
}

// SizeOf is about as many bytes as a row took to receive.
func SizeOf(cells []driver.Value) (size int) {
	const fixedSize = 8
	for _, cell := range cells {
		switch cell := cell.(type) {
		case string:
			size += len(cell)
		case []byte:
			size += len(cell)
		default:
			size += fixedSize
		}
	}
	return size
}

// NestedIn is the weight of what a row's cells may parse into.
func NestedIn(cells []driver.Value) (weight int) {
	for _, cell := range cells {
		switch cell := cell.(type) {
		case string:
			weight += admission.Parsed([]byte(cell))
		case []byte:
			weight += admission.Parsed(cell)
		}
	}
	return weight
}

// DecodeTimestamp takes a timestamp without a zone to be in UTC.
func DecodeTimestamp(text []byte) value.Value {
	// PostgreSQL's own form for UTC is valid and has no trailing zeros, so it needs only RFC 3339's punctuation.
	const date = len(time.DateOnly)
	if utc, zoned := bytes.CutSuffix(text, []byte("+00")); zoned && len(utc) >= len(time.DateTime) && utc[date] == ' ' && isClock(utc[date+1:]) {
		return value.String(string(utc[:date]) + "T" + string(utc[date+1:]) + "Z")
	}
	for _, layout := range []string{time.DateTime + "-07", time.DateTime, time.DateTime + "-07:00", time.DateTime + "-07:00:00"} {
		if t, err := time.Parse(layout, string(text)); err == nil {
			return value.String(t.UTC().Format(time.RFC3339Nano))
		}
	}
	return value.String(text)
}

// isClock reports whether text is a time of day, with no zone or era.
func isClock(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c != '.' && (c < '0' || c > ':') })
}
