package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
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
	if decode, ok := c.decoders[oid]; ok {
		return decode, nil
	}
	decode, err := c.lookUpDecoder(ctx, oid)
	if err == nil {
		c.decoders[oid] = decode
	}
	return decode, err
}

// lookUpDecoder asks the server whether a type is an array or a domain.
func (c *conn) lookUpDecoder(ctx context.Context, oid uint32) (decoder, error) {
	results, err := c.query(ctx, fmt.Sprintf(`
		SELECT typtype = 'd', CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, typdelim
		FROM pg_catalog.pg_type
		WHERE oid = '%d' AND (typtype = 'd' OR typinput = 'pg_catalog.array_in'::pg_catalog.regproc)`, oid))
	if err != nil {
		return nil, err
	}
	if len(results[0].Rows) == 0 {
		return decodeText, nil
	}
	row := results[0].Rows[0]
	isDomain, delimiter := string(row[0]) == "t", row[2][0]
	innerOID, err := strconv.ParseUint(string(row[1]), 10, 32)
	if err != nil {
		return nil, fmt.Errorf("look up type %d: %w", oid, err)
	}
	inner, err := c.decoderOf(ctx, uint32(innerOID))
	if err != nil || isDomain {
		return inner, err
	}
	return func(text []byte) value.Value { return decodeArray(text, delimiter, inner) }, nil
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
