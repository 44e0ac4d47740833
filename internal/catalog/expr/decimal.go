package expr

import (
	"reflect"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/internal/value"
)

// decimal is a number that is not an int64. CEL takes it for a double, but it
// keeps every digit, so 0.1 + 0.2 from a NUMERIC column is 0.3.
type decimal struct{ number value.Number }

func newDecimal(exact *apd.Decimal) decimal {
	exact.Negative = exact.Negative && !exact.IsZero()
	if exact.IsZero() {
		exact.Exponent = min(exact.Exponent, 0) // 0e3 would print as 0000.
	}
	return decimal{value.FromDecimal(exact)}
}

func (d decimal) IsZeroValue() bool { return same(d, types.IntZero) }

func (d decimal) Type() ref.Type { return types.DoubleType }
func (d decimal) Value() any     { return float64(d.double()) }

func (d decimal) double() types.Double {
	// Out of range gives an infinity, which is the nearest double.
	f, _ := strconv.ParseFloat(string(d.number), 64)
	return types.Double(f)
}

func (d decimal) ConvertToNative(t reflect.Type) (any, error) { return d.double().ConvertToNative(t) }

func (d decimal) ConvertToType(t ref.Type) ref.Val {
	exact, ok := d.number.Decimal()
	switch {
	case t == types.StringType:
		return types.String(d.number)
	case t == types.DoubleType:
		return d
	case (t == types.IntType || t == types.UintType) && ok:
		var whole apd.Decimal
		exact.Modf(&whole, nil)
		return types.String(newDecimal(&whole).number).ConvertToType(t)
	default:
		return d.double().ConvertToType(t)
	}
}

func (d decimal) Equal(other ref.Val) ref.Val   { return equal(d, other) }
func (d decimal) Compare(other ref.Val) ref.Val { return compare(d, other) }

func (d decimal) Negate() ref.Val {
	exact, ok := d.number.Decimal()
	if !ok {
		return d.double().Negate()
	}
	return newDecimal(exact.Neg(exact))
}

// exactPair returns two numbers as decimals, unless CEL's own operator is
// right for them: two of one built-in type, or anything that is not a finite number.
func exactPair(left, right ref.Val) (x, y *apd.Decimal, ok bool) {
	_, leftExact := left.(decimal)
	_, rightExact := right.(decimal)
	if !leftExact && !rightExact && left.Type() == right.Type() {
		return nil, nil, false
	}
	x, leftOK := asDecimal(left)
	y, rightOK := asDecimal(right)
	return x, y, leftOK && rightOK
}

func asDecimal(v ref.Val) (*apd.Decimal, bool) {
	switch v.(type) {
	case decimal, types.Int, types.Uint, types.Double:
		converted, _ := fromCEL(v)
		if number, finite := converted.(value.Number); finite {
			return number.Decimal()
		}
	}
	return nil, false
}
