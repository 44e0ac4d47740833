package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

// encoder writes a value in the text form of the type that the server wants. It is nil for NULL.
type encoder func(v value.Value) []byte

// encoderOf is nil for a type that takes any value as textOf writes it.
func (c *conn) encoderOf(ctx context.Context, oid uint32) (encoder, error) {
	if oid == pgtype.TimestampOID {
		// The server would drop the offset.
		return func(v value.Value) []byte { return textOf(sql.Fit(v, sql.TimeColumn)) }, nil
	}
	t, err := c.typeOf(ctx, oid)
	if err != nil || t.inner == 0 {
		return nil, err
	}
	element, err := c.encoderOf(ctx, t.inner)
	if err != nil || t.isDomain {
		return element, err
	}
	if element == nil {
		element = textOf
	}
	// In an array of JSON a list is an item, and in any other a dimension.
	nests := t.inner != pgtype.JSONOID && t.inner != pgtype.JSONBOID
	return func(v value.Value) []byte {
		if list, isList := v.(value.List); isList {
			return appendArray(nil, list, t.delimiter, nests, element)
		}
		return textOf(v)
	}, nil
}

func arrayText(list value.List) []byte { return appendArray(nil, list, ',', false, textOf) }

func appendArray(text []byte, list value.List, delimiter byte, nests bool, element encoder) []byte {
	text = append(text, '{')
	for i, item := range list {
		if i > 0 {
			text = append(text, delimiter)
		}
		switch inner, isList := item.(value.List); {
		case item == nil:
			text = append(text, "NULL"...)
		case isList && nests:
			text = appendArray(text, inner, delimiter, nests, element)
		default:
			text = append(text, '"')
			for _, c := range element(item) {
				if c == '"' || c == '\\' {
					text = append(text, '\\')
				}
				text = append(text, c)
			}
			text = append(text, '"')
		}
	}
	return append(text, '}')
}
