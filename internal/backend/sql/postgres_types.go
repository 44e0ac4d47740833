package sql

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern-mcp/postern/internal/value"
)

// decoder reads a value that is not NULL from PostgreSQL's text form. What it
// cannot read, such as the timestamp "infinity", stays text.
type decoder func(text []byte) value.Value

func (c *postgresConn) decoderOf(ctx context.Context, oid uint32) (decoder, error) {
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID, pgtype.UUIDOID, pgtype.DateOID:
		return decodeText, nil
	case pgtype.BoolOID:
		return decodeBool, nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.NumericOID, pgtype.Float4OID, pgtype.Float8OID:
		return decodeNumber, nil
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return decodeTimestamp, nil
	case pgtype.ByteaOID:
		return decodeBytea, nil
	case pgtype.JSONOID, pgtype.JSONBOID:
		return func(text []byte) value.Value { return jsonOrText(text, c.limits) }, nil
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
func (c *postgresConn) lookUpDecoder(ctx context.Context, oid uint32) (decoder, error) {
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

// decodeTimestamp takes a timestamp without a zone to be in UTC.
func decodeTimestamp(text []byte) value.Value {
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

func decodeBytea(text []byte) value.Value {
	data, err := hex.AppendDecode([]byte{}, bytes.TrimPrefix(text, []byte(`\x`)))
	if err != nil {
		return value.String(text)
	}
	return value.Bytes(data)
}
