package sql

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/value"
)

// Kind is what a column holds, where that decides how a text must be sent.
type Kind byte

// The kinds of column. A set of them is their union.
const (
	TextColumn Kind = 1 << iota
	TimeColumn
	BinaryColumn
)

// Column is one of a table's, with its names in upper case.
type Column struct {
	Table, Name string
	Position    int
	Kind        Kind
}

// Columns gives a parameter the form of the column beside it, for a database that does not
// say what type it wants. It belongs to one connection, and its zero value is ready.
type Columns struct {
	// known holds the columns of each statement's tables.
	known map[string][]Column
}

// KindsBeside returns the kinds of column that each parameter meets. It asks only about one that holds a
// time or binary data as results show them, so most calls cost nothing. list returns the columns of the named tables.
func (c *Columns) KindsBeside(r Request, list func(tables []string) ([]Column, error)) (kinds map[string]Kind, _ error) {
	for i, slot := range r.Slots {
		if !mayNeedFitting(r.Values.Get(slot.Name)) {
			continue
		}
		if kinds == nil {
			kinds = map[string]Kind{}
		}
		place, kind := r.PlaceOf(i), kinds[slot.Name]
		if place.Column != "" || place.Table != "" {
			columns, err := c.of(r.Names(), list)
			if err != nil {
				return nil, err
			}
			for _, column := range columns {
				if column.Name == place.Column || column.Table == place.Table && column.Position == place.Position {
					kind |= column.Kind
				}
			}
		}
		kinds[slot.Name] = kind
	}
	return kinds, nil
}

func (c *Columns) of(tables []string, list func([]string) ([]Column, error)) ([]Column, error) {
	key := strings.Join(tables, "\x00")
	columns, known := c.known[key]
	if known {
		return columns, nil
	}
	columns, err := list(tables)
	if err != nil {
		return nil, fmt.Errorf("look up the types of columns: %w", err)
	}
	if c.known == nil || len(c.known) >= MaxPrepared {
		c.known = map[string][]Column{}
	}
	c.known[key] = columns
	return columns, nil
}

func mayNeedFitting(v value.Value) bool {
	if list, isList := v.(value.List); isList {
		return slices.ContainsFunc(list, mayNeedFitting)
	}
	_, isInstant := InstantIn(v)
	_, isBinary := value.BytesIn(v)
	return isInstant || isBinary
}

// InstantIn reads an RFC 3339 time.
func InstantIn(v value.Value) (time.Time, bool) {
	const date = len(time.DateOnly)
	text, _ := v.(value.String)
	if len(text) <= len(time.DateTime) || text[date] != 'T' && text[date] != 't' || text[len("2006")] != '-' {
		return time.Time{}, false
	}
	instant, err := time.Parse(time.RFC3339, strings.ToUpper(string(text)))
	return instant, err == nil
}

// Fit returns v, or each item of it, as a column of that kind holds it. A time without a zone is in UTC.
func Fit(v value.Value, kind Kind) value.Value {
	if list, isList := v.(value.List); isList && kind != 0 {
		items := make(value.List, len(list))
		for i, item := range list {
			items[i] = Fit(item, kind)
		}
		return items
	}
	if instant, ok := InstantIn(v); ok && kind&TimeColumn != 0 {
		return value.String(instant.UTC().Format(time.DateTime + ".999999999"))
	}
	if data, ok := value.BytesIn(v); ok && kind&BinaryColumn != 0 {
		return data
	}
	return v
}
