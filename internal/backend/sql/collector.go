package sql

import (
	"context"
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/server/admission"
	"github.com/postern-mcp/postern/internal/value"
)

// Collector gathers a statement's rows, within a page and a number of bytes.
type Collector struct {
	// ctx is that of the call whose memory the rows count towards.
	ctx context.Context
	// limit is the page's size, or 0 when every row is needed.
	limit int
	// skip is the number of rows still to pass over before the page starts.
	skip int
	// room is the number of bytes that may still be read.
	room  int
	names []string
	// overhead is what a row takes as JSON apart from its values, so that
	// empty rows use up room too.
	overhead int
	rows     value.List
	more     bool
}

// Columns starts the result. The names must be distinct.
func (c *Collector) Columns(names []string) {
	c.names, c.overhead = names, len("{},")
	for _, name := range names {
		c.overhead += len(name) + len(`"":,`)
	}
}

// Add takes a row whose values came as size bytes, and reports whether the
// Collector wants another. Nested is the weight of what its cells parse into.
func (c *Collector) Add(size, nested int, cell func(column int) value.Value) (bool, error) {
	if c.skip > 0 {
		c.skip--
		return true, nil
	}
	if c.limit > 0 && len(c.rows) == c.limit {
		c.more = true
		return false, nil
	}
	if c.room -= size + c.overhead; c.room < 0 {
		return false, c.Overflow()
	}
	if err := admission.Hold(c.ctx, admission.Text(size)+admission.Fields(len(c.names))+nested); err != nil {
		return false, err
	}
	row := make(value.Object, len(c.names))
	for i, name := range c.names {
		row[i] = value.Field{Name: name, Value: cell(i)}
	}
	c.rows = append(c.rows, row)
	return true, nil
}

// Overflow ends the result before a row that does not fit. Only a page that
// has made some progress can go without it.
func (c *Collector) Overflow() error {
	if c.limit == 0 || len(c.rows) == 0 {
		return ErrTooLarge
	}
	c.more = true
	return nil
}

// Len is the number of rows kept so far.
func (c *Collector) Len() int { return len(c.rows) }

// More reports whether a row was left for the next page.
func (c *Collector) More() bool { return c.more }

// HasColumns reports whether the statement is one that returns rows.
func (c *Collector) HasColumns() bool { return len(c.names) > 0 }

func (c *Collector) result(changed int64) Rows {
	if c.rows == nil {
		c.rows = value.List{}
	}
	return Rows{Rows: c.rows, More: c.more, Changed: changed, columns: c.names}
}

// Distinct gives each repeated name a suffix that no other column has.
func Distinct(names []string) []string {
	unique := make([]string, 0, len(names))
	for _, name := range names {
		candidate := name
		for n := 2; slices.Contains(unique, candidate) || candidate != name && slices.Contains(names, candidate); n++ {
			candidate = name + "_" + strconv.Itoa(n)
		}
		unique = append(unique, candidate)
	}
	return unique
}

// JSONOrText reads a JSON column, which stays text if it is nested past the limit.
func JSONOrText(text []byte, within value.Limits) value.Value {
	v, err := value.ParseReply(text, within)
	if err != nil {
		return value.String(text)
	}
	return v
}
