package mysql

import (
	"bytes"
	"database/sql/driver"
	"math/big"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

func decode(cell driver.Value, declared string, within value.Limits) value.Value {
	switch cell := cell.(type) {
	case int64:
		if declared == "BOOLEAN" && (cell == 0 || cell == 1) {
			return value.Bool(cell == 1)
		}
		return value.Int(cell)
	case uint64:
		return value.Number(strconv.FormatUint(cell, 10))
	case float32:
		return value.Number(strconv.FormatFloat(float64(cell), 'g', -1, 32))
	case float64:
		return value.Float(cell)
	case []byte:
		return decodeBytes(cell, declared, within)
	default:
		return nil
	}
}

// decodeBytes copies what it keeps, since the driver reuses its buffer.
func decodeBytes(cell []byte, declared string, within value.Limits) value.Value {
	switch declared {
	case "DECIMAL", "UNSIGNED BIGINT":
		return withoutZeroFill(string(cell))
	case "BIT":
		return value.Number(new(big.Int).SetBytes(cell).String())
	case "DATETIME", "TIMESTAMP":
		return sql.DecodeTimestamp(cell)
	case "JSON":
		return sql.JSONOrText(cell, within)
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		return value.Bytes(bytes.Clone(cell))
	default:
		return value.String(cell)
	}
}

// withoutZeroFill drops the leading zeros of a ZEROFILL column, which JSON forbids.
func withoutZeroFill(digits string) value.Number {
	if digits = strings.TrimLeft(digits, "0"); digits == "" || digits[0] == '.' {
		digits = "0" + digits
	}
	return value.Number(digits)
}
