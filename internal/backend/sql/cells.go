package sql

import (
	"database/sql/driver"

	"github.com/postern-mcp/postern/internal/server/admission"
)

// declaredTypes names the type of each column, where the driver knows it.
func declaredTypes(rows driver.Rows) []string {
	declared := make([]string, len(rows.Columns()))
	if typed, ok := rows.(driver.RowsColumnTypeDatabaseTypeName); ok {
		for i := range declared {
			declared[i] = typed.ColumnTypeDatabaseTypeName(i)
		}
	}
	return declared
}

// sizeOf is about as many bytes as a row took to receive.
func sizeOf(cells []driver.Value) (size int) {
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

// nestedIn is the weight of what a row's cells may parse into.
func nestedIn(cells []driver.Value) (weight int) {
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
