package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// Kind is what a column holds, where that decides how a text must be sent.
type Kind byte

// The kinds of column. A set of them is their union.
const (
	TextColumn Kind = 1 << iota
	TimeColumn
	BinaryColumn
	NumberColumn
	OtherColumn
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

// KindsBeside returns the kind of column beside each slot, or nil if no slot is in doubt.
// It has list give the tables' columns once for each statement.
func (c *Columns) KindsBeside(r Request, inDoubt func(value.Value, sqltext.Place) bool, list func(sqltext.Tables) ([]Column, error)) (kinds []Kind, _ error) {
	for i, slot := range r.Slots {
		v, place := r.Values.Get(slot.Name), r.PlaceOf(i)
		if v == nil || !inDoubt(v, place) {
			continue
		}
		if kinds == nil {
			kinds = make([]Kind, len(r.Slots))
		}
		columns, err := c.of(r.Tables(), list)
		if err != nil {
			return nil, err
		}
		kinds[i] = kindAt(place, columns)
	}
	return kinds, nil
}

// kindAt goes by the name alone if none of the place's own tables has the column, as when it comes through a WITH.
func kindAt(place sqltext.Place, columns []Column) Kind {
	var owned, named Kind
	for _, column := range columns {
		if column.Name == place.Column {
			named |= column.Kind
		}
		if (column.Name == place.Column || column.Position == place.Position) && slices.Contains(place.Owners, column.Table) {
			owned |= column.Kind
		}
	}
	return cmp.Or(owned, named)
}

// Forget has a statement's columns looked up anew.
func (c *Columns) Forget(r Request) { delete(c.known, r.Tables().Key) }

func (c *Columns) of(tables sqltext.Tables, list func(sqltext.Tables) ([]Column, error)) ([]Column, error) {
	columns, known := c.known[tables.Key]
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
	c.known[tables.Key] = columns
	return columns, nil
}

// MayNeedFitting reports whether v holds a time or binary data, as results show them.
func MayNeedFitting(v value.Value) bool {
	if list, isList := v.(value.List); isList {
		return slices.ContainsFunc(list, MayNeedFitting)
	}
	_, isInstant := instantIn(v)
	_, isBinary := value.BytesIn(v)
	return isInstant || isBinary
}

// instantIn reads an RFC 3339 time.
func instantIn(v value.Value) (time.Time, bool) {
	const date = len(time.DateOnly)
	text, _ := v.(value.String)
	if len(text) <= len(time.DateTime) || text[date] != 'T' && text[date] != 't' || text[len("2006")] != '-' {
		return time.Time{}, false
	}
	instant, err := time.Parse(time.RFC3339, strings.ToUpper(string(text)))
	return instant, err == nil
}

// Fitted is the value of slot i for a column of that kind. A list that is not searched is JSON, and stays as it is.
func (r Request) Fitted(i int, kind Kind) value.Value {
	v := r.Values.Get(r.Slots[i].Name)
	if _, isList := v.(value.List); isList && !r.Slots[i].Use.IsList() {
		return v
	}
	return Fit(v, kind)
}

// Fit returns v, or each item of it, as a column of that kind holds it. A time without a zone is in UTC.
func Fit(v value.Value, kind Kind) value.Value {
	if list, isList := v.(value.List); isList && kind&(TimeColumn|BinaryColumn) != 0 {
		items := make(value.List, len(list))
		for i, item := range list {
			items[i] = Fit(item, kind)
		}
		return items
	}
	if instant, ok := instantIn(v); ok && kind&TimeColumn != 0 {
		return value.String(instant.UTC().Format(time.DateTime + ".999999999"))
	}
	if data, ok := value.BytesIn(v); ok && kind&BinaryColumn != 0 {
		return data
	}
	return v
}
