package mysql

import (
	"cmp"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/value"
)

// The most that a DECIMAL holds.
const decimalDigits, decimalScale = 65, 30

// binding gathers a statement's arguments as its placeholders are written.
type binding struct {
	arguments []driver.NamedValue
	err       error
}

func bind(r sql.Request) (text string, arguments []driver.NamedValue, err error) {
	var b binding
	text = r.Render(func(i int) string {
		switch v := r.ValueOf(i); r.Slots[i].Use {
		case sqltext.In:
			return "IN (" + b.items(v) + ")"
		case sqltext.NotIn:
			return "NOT IN (" + b.items(v) + ")"
		default:
			return b.value(v)
		}
	})
	return text, b.arguments, b.err
}

func (b *binding) items(v value.Value) string {
	list, _ := v.(value.List)
	if len(list) == 0 {
		return "SELECT NULL FROM DUAL WHERE FALSE"
	}
	placeholders := make([]string, len(list))
	for i, item := range list {
		placeholders[i] = b.value(item)
	}
	return strings.Join(placeholders, ", ")
}

// value binds v, and returns the SQL that stands for it.
func (b *binding) value(v value.Value) string {
	switch v := v.(type) {
	case nil:
		return b.add(nil)
	case value.Bool:
		return b.add(bool(v))
	case value.Number:
		return b.number(v)
	case value.Bytes: // The driver would send them as text.
		return "UNHEX(" + b.add(hex.EncodeToString(v)) + ")"
	default:
		return b.add(value.Text(v))
	}
}

// number casts what is no 64-bit integer, since the driver has no decimals and
// the server compares a number with text as doubles.
func (b *binding) number(n value.Number) string {
	whole, _ := n.Whole()
	if i, ok := whole.Int64(); ok {
		return b.add(i)
	}
	if u, err := strconv.ParseUint(string(whole), 10, 64); err == nil {
		return b.add(u)
	}
	if d, ok := n.Decimal(); ok {
		digits := string(value.FromDecimal(d))
		before, after, _ := strings.Cut(strings.TrimPrefix(digits, "-"), ".")
		if len(after) <= decimalScale && len(before)+len(after) <= decimalDigits {
			return fmt.Sprintf("CAST(%s AS DECIMAL(%d, %d))", b.add(digits), decimalDigits, len(after))
		}
	}
	f, err := strconv.ParseFloat(string(n), 64)
	if err != nil || !value.Equal(value.Float(f), n) {
		b.err = cmp.Or[error](b.err, &sql.Refusal{SQLState: "22003", Message: "a number fits neither a DECIMAL nor a double", InParameter: true})
	}
	return b.add(f)
}

func (b *binding) add(argument driver.Value) string {
	b.arguments = append(b.arguments, driver.NamedValue{Ordinal: len(b.arguments) + 1, Value: argument})
	return "?"
}
