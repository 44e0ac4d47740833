package expr

import (
	"reflect"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/internal/value"
)

// decimal is a number that is not an int64. CEL takes it for a double, but it
// keeps every digit, so 0.1 + 0.2 from a NUMERIC column is 0.3.
type decimal struct{ number value.Number }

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
	case t == types.IntType && ok:
		var whole apd.Decimal
		exact.Modf(&whole, nil)
		i, err := whole.Int64()
		if err != nil {
			return types.NewErr("integer overflow")
		}
		return types.Int(i)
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
	return decimal{value.FromDecimal(exact.Neg(exact))}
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

// equal is CEL's equality, with numbers compared exactly at any depth.
func equal(left, right ref.Val) ref.Val {
	if x, y, ok := exactPair(left, right); ok {
		return types.Bool(x.Cmp(y) == 0)
	}
	switch left.(type) {
	case decimal:
		return types.False
	case traits.Lister, traits.Mapper:
		x, leftErr := fromCEL(left)
		y, rightErr := fromCEL(right)
		return types.Bool(leftErr == nil && rightErr == nil && value.Equal(x, y))
	default:
		return types.Equal(left, right)
	}
}

func compare(left, right ref.Val) ref.Val {
	if x, y, ok := exactPair(left, right); ok {
		return types.Int(x.Cmp(y))
	}
	operands := []ref.Val{left, right}
	if at := slices.IndexFunc(operands, isDecimal); at >= 0 {
		operands[at] = operands[at].(decimal).double()
	}
	if comparer, ok := operands[0].(traits.Comparer); ok {
		return comparer.Compare(operands[1])
	}
	return types.NoSuchOverloadErr()
}

func isDecimal(v ref.Val) bool {
	_, ok := v.(decimal)
	return ok
}
