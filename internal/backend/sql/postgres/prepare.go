package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
)

// prepared is a statement that the server knows, for one set of bound types.
type prepared struct {
	*pgconn.StatementDescription
	// slots holds, for each placeholder, a slot whose value it takes.
	slots    []int
	names    []string
	decoders []decoder
	// encoders has one for each placeholder.
	encoders []encoder
}

func (p *prepared) arguments(bound binding) [][]byte {
	arguments := make([][]byte, len(p.slots))
	for i, slot := range p.slots {
		if arguments[i] = bound.texts[slot]; p.encoders[i] != nil {
			arguments[i] = p.encoders[i](bound.ValueOf(slot))
		}
	}
	return arguments
}

// prepare asks the server until it has a wording that the server can type.
func (c *conn) prepare(ctx context.Context, bound binding) (*prepared, error) {
	if err := c.dropEvicted(ctx); err != nil {
		return nil, err
	}
	w := wording{binding: bound, types: slices.Clone(bound.types)}
	var first error
	for {
		statement, err := c.parse(ctx, &w)
		if err == nil {
			return statement, c.describeTypes(ctx, statement)
		}
		refusal, refused := errors.AsType[*sql.Refusal](err)
		if !refused || c.Broken() {
			return nil, err
		}
		if first == nil && !refusal.In(indeterminateType) {
			first = err // Later refusals are of guesses, and would mislead.
		}
		if !w.revise(refusal) {
			return nil, cmp.Or(first, err)
		}
		if err := c.undo(ctx); err != nil {
			return nil, err
		}
	}
}

// newName is random, so that even a session that is shared unnoticed never runs
// another client's statement under it.
func newName() string { return "postern_" + strings.ToLower(rand.Text()) }

func (c *conn) evict(statement *prepared) {
	if statement.Name != "" {
		c.evicted = append(c.evicted, statement.Name)
	}
}

func (c *conn) dropEvicted(ctx context.Context) error {
	for _, name := range c.evicted {
		if err := c.wire.Deallocate(ctx, name); err != nil {
			return refusalOf(err)
		}
	}
	c.evicted = nil
	return nil
}

func (c *conn) parse(ctx context.Context, w *wording) (*prepared, error) {
	var name string
	if !c.shared {
		name = newName()
	}
	text, types := w.render()
	statement := &prepared{slots: w.slots}
	err := c.exchange(ctx, false, func(pipeline *pgconn.Pipeline) {
		pipeline.SendPrepare(name, text, types)
	}, func(result any) error {
		description, ok := result.(*pgconn.StatementDescription)
		if !ok {
			return errors.New("the server did not describe the statement")
		}
		description.Name, description.SQL = name, text
		statement.StatementDescription = description
		return nil
	})
	return statement, err
}

func (c *conn) describeTypes(ctx context.Context, statement *prepared) error {
	for _, oid := range statement.ParamOIDs {
		encode, err := c.encoderOf(ctx, oid)
		if err != nil {
			return err
		}
		statement.encoders = append(statement.encoders, encode)
	}
	for _, field := range statement.Fields {
		decode, err := c.decoderOf(ctx, field.DataTypeOID)
		if err != nil {
			return err
		}
		statement.names = append(statement.names, field.Name)
		statement.decoders = append(statement.decoders, decode)
	}
	statement.names = sql.Distinct(statement.names)
	return nil
}

const indeterminateType = "42P18"

// wording is one way to put a statement to the server. At first each slot has
// a placeholder of its own, whose type is inferred as a literal's would be.
type wording struct {
	binding
	// types holds each slot's type, or untyped.
	types []uint32
	// shares is set when equal slots take one placeholder.
	shares bool
	// slots holds, for each placeholder as last rendered, its first slot.
	slots []int
}

func (w *wording) render() (text string, types []uint32) {
	w.slots = nil
	text = w.Render(func(i int) string {
		n := slices.IndexFunc(w.slots, func(earlier int) bool { return w.shares && w.Slots[earlier] == w.Slots[i] })
		if n < 0 {
			n = len(w.slots)
			w.slots, types = append(w.slots, i), append(types, w.types[i])
		}
		switch placeholder := "$" + strconv.Itoa(n+1); w.Slots[i].Use {
		case sqltext.In:
			return "= ANY(" + placeholder + ")"
		case sqltext.NotIn:
			return "<> ALL(" + placeholder + ")"
		default:
			return placeholder
		}
	})
	return text, types
}

// revise changes the wording to meet a refusal, and reports whether it could.
// Each change is made at most once, so revising ends.
func (w *wording) revise(refusal *sql.Refusal) bool {
	switch {
	case refusal.In(indeterminateType):
		return w.typeAsText(refusal.Message)
	case refusal.In("42803", "42P10") && !w.shares:
		// GROUP BY and DISTINCT match expressions, in which $1 is not $2.
		w.shares = true
		return true
	case refusal.In("42883", "42725", "42804"):
		return w.retypeNullOperands()
	default:
		return false
	}
}

// typeAsText settles the placeholder that a message names, as in concat($1).
// The server names it $n in every language.
func (w *wording) typeAsText(message string) bool {
	_, after, _ := strings.Cut(message, "$")
	digits := after[:len(after)-len(strings.TrimLeft(after, "0123456789"))]
	n, err := strconv.Atoi(digits)
	if err != nil || n < 1 || n > len(w.slots) || w.types[w.slots[n-1]] != untyped {
		return false
	}
	w.types[w.slots[n-1]] = pgtype.TextOID
	return true
}

// retypeNullOperands helps `current_date - :days` when days is absent, which
// the server would take for a date. The result is NULL under any type, so it
// is safe to try an integer and then an interval.
func (w *wording) retypeNullOperands() (changed bool) {
	for i, slot := range w.Slots {
		if slot.Use != sqltext.Arithmetic || w.texts[i] != nil {
			continue
		}
		switch w.types[i] {
		case untyped:
			w.types[i], changed = pgtype.Int4OID, true
		case pgtype.Int4OID:
			w.types[i], changed = pgtype.IntervalOID, true
		}
	}
	return changed
}
