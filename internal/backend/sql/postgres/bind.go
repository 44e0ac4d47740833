package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// untyped leaves a placeholder's type to the server, as for a quoted literal.
const untyped = 0

// binding is a request with each slot's value in PostgreSQL's text form.
type binding struct {
	sql.Request
	// texts is nil for NULL.
	texts [][]byte
	types []uint32
}

func bind(r sql.Request) binding {
	b := binding{Request: r, texts: make([][]byte, len(r.Slots)), types: make([]uint32, len(r.Slots))}
	for i, slot := range r.Slots {
		v := r.ValueOf(i)
		list, _ := v.(value.List)
		switch {
		case slot.Use.IsList():
			b.texts[i], b.types[i] = arrayText(list), arrayType(list)
		case slot.Use == sqltext.NullTest:
			b.texts[i], b.types[i] = textOf(v), pgtype.TextOID
		default:
			b.texts[i], b.types[i] = textOf(v), literalType(v)
		}
	}
	return b
}

// key is equal for bindings that one prepared statement can serve.
func (b binding) key() string {
	key := make([]byte, 0, 512)
	for i, slot := range b.Slots {
		key = append(append(key, b.Text[i]...), 0, byte(slot.Use))
		key = append(append(key, slot.Name...), 0)
		key = binary.BigEndian.AppendUint32(key, b.types[i])
		// A NULL operand may be given a type that would not suit a string.
		key = strconv.AppendBool(key, slot.Use == sqltext.Arithmetic && b.texts[i] == nil)
	}
	return string(append(key, b.Text[len(b.Slots)]...))
}

func textOf(v value.Value) []byte {
	switch v := v.(type) {
	case nil:
		return nil
	case value.String:
		return append([]byte{}, v...) // Never nil, which would be NULL.
	case value.Bytes:
		return hex.AppendEncode([]byte(`\x`), v)
	default:
		return value.JSON(v)
	}
}

// literalType is the type that v would have if it were written in the SQL.
func literalType(v value.Value) uint32 {
	switch v := v.(type) {
	case value.Bool:
		return pgtype.BoolOID
	case value.Bytes:
		return pgtype.ByteaOID
	case value.Number:
		switch i, whole := v.Int64(); {
		case !whole:
			return pgtype.NumericOID
		case i < math.MinInt32 || i > math.MaxInt32:
			return pgtype.Int8OID
		default:
			return pgtype.Int4OID
		}
	default:
		return untyped
	}
}

// arrayType is wide enough for a list of numbers. Any other list takes the
// type of what it is compared with.
func arrayType(list value.List) uint32 {
	widest := -1
	for _, item := range list {
		width := slices.Index([]uint32{pgtype.Int4OID, pgtype.Int8OID, pgtype.NumericOID}, literalType(item))
		if width < 0 && item != nil {
			return untyped
		}
		widest = max(widest, width)
	}
	return []uint32{untyped, pgtype.Int4ArrayOID, pgtype.Int8ArrayOID, pgtype.NumericArrayOID}[widest+1]
}
