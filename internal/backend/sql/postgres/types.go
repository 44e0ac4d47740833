package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// decoder reads a value that is not NULL from PostgreSQL's text form. What it
// cannot read, such as the timestamp "infinity", stays text.
type decoder func(text []byte) value.Value

func (c *conn) decoderOf(ctx context.Context, oid uint32) (decoder, error) {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.DateOID:
		return decodeText, nil
	case pgtype.BoolOID:
		return decodeBool, nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return decodeNumber, nil
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return sql.DecodeTimestamp, nil
	case pgtype.ByteaOID:
		return decodeBytea, nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		return func(text []byte) value.Value { return sql.JSONOrText(text, c.limits) }, nil
	}
	t, err := c.typeOf(ctx, oid)
	if err != nil || t.inner == 0 {
		return decodeText, err
	}
	inner, err := c.decoderOf(ctx, t.inner)
	if err != nil || t.isDomain {
		return inner, err
	}
	return func(text []byte) value.Value { return decodeArray(text, t.delimiter, inner) }, nil
}

// dataType is an array or a domain of its inner type. It is the zero value for any other.
type dataType struct {
	inner     uint32
	isDomain  bool
	delimiter byte
}

// typeOf asks the server about a type, unless that is one of the usual.
func (c *conn) typeOf(ctx context.Context, oid uint32) (dataType, error) {
	t, known := c.types[oid]
	if known || slices.Contains(plainTypes, oid) {
		return t, nil
	}
	results, err := c.query(ctx, fmt.Sprintf(`
		SELECT typtype = 'd', CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, typdelim
		FROM pg_catalog.pg_type
		WHERE oid = '%d' AND (typtype = 'd' OR typinput = 'pg_catalog.array_in'::pg_catalog.regproc)`, oid))
	if err != nil {
		return t, err
	}
	for _, row := range results[0].Rows {
		inner, err := strconv.ParseUint(string(row[1]), 10, 32)
		if err != nil {
			return t, fmt.Errorf("look up type %d: %w", oid, err)
		}
		t = dataType{inner: uint32(inner), isDomain: string(row[0]) == "t", delimiter: row[2][0]}
	}
	c.types[oid] = t
	return t, nil
}

var plainTypes = []uint32{
	pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.BoolOID, pgtype.Int4OID, pgtype.Int8OID,
	pgtype.NumericOID, pgtype.DateOID, pgtype.TimestamptzOID, pgtype.ByteaOID, pgtype.JSONOID, pgtype.JSONBOID,
}

func decodeText(text []byte) value.Value { return value.String(text) }

func decodeBool(text []byte) value.Value { return value.Bool(string(text) == "t") }

// decodeNumber keeps the server's digits, which for a float are the shortest
// that read back as it. JSON has no NaN or Infinity.
func decodeNumber(text []byte) value.Value {
	if len(text) == 0 || text[len(text)-1] > '9' {
		return value.String(text)
	}
	return value.Number(text)
}

func decodeBytea(text []byte) value.Value {
	data, err := hex.AppendDecode([]byte{}, bytes.TrimPrefix(text, []byte(`\x`)))
	if err != nil {
		return value.String(text)
	}
	return value.Bytes(data)
}
