package expr

import (
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/cockroachdb/apd/v3"
)

// A sum or a product is exact, or else an error. A quotient
// may never end, so it stops at the digits of a 128-bit decimal.
const (
	exactDigits    = 1000
	quotientDigits = 34
)

type operator func(left, right ref.Val) ref.Val

// mixedArithmetic lets the type checker accept an int beside a double. Without
// it, the checker would take item.price * 2 for an int.
func mixedArithmetic() []cel.EnvOption {
	var options []cel.EnvOption
	for _, name := range []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo} {
		options = append(options, cel.Function(name,
			cel.Overload(name+"int_double", []*cel.Type{cel.IntType, cel.DoubleType}, cel.DoubleType),
			cel.Overload(name+"double_int", []*cel.Type{cel.DoubleType, cel.IntType}, cel.DoubleType)))
	}
	return append(options, cel.Function(operators.Modulo,
		cel.Overload("modulo_double", []*cel.Type{cel.DoubleType, cel.DoubleType}, cel.DoubleType)))
}

// exactOperator replaces one of CEL's binary operators, which dispatch on the
// left operand and so cannot know a decimal on the right.
func exactOperator(name string) operator {
	switch name {
	case operators.Equals:
		return equal
	case operators.NotEquals:
		return func(left, right ref.Val) ref.Val { return types.Bool(equal(left, right) != types.True) }
	case operators.In:
		return contains
	case operators.Less:
		return ordering(func(order types.Int) bool { return order < 0 })
	case operators.LessEquals:
		return ordering(func(order types.Int) bool { return order <= 0 })
	case operators.Greater:
		return ordering(func(order types.Int) bool { return order > 0 })
	case operators.GreaterEquals:
		return ordering(func(order types.Int) bool { return order >= 0 })
	case operators.Add:
		return arithmetic(exactly().Add, traits.Adder.Add)
	case operators.Subtract:
		return arithmetic(exactly().Sub, traits.Subtractor.Subtract)
	case operators.Multiply:
		return arithmetic(exactly().Mul, traits.Multiplier.Multiply)
	case operators.Divide:
		return arithmetic(quotient, traits.Divider.Divide)
	case operators.Modulo:
		return arithmetic(exactly().Rem, traits.Modder.Modulo)
	default:
		return nil
	}
}

func exactly() *apd.Context {
	strict := apd.BaseContext.WithPrecision(exactDigits)
	strict.Traps |= apd.Inexact
	return strict
}

func quotient(result, x, y *apd.Decimal) (apd.Condition, error) {
	condition, err := apd.BaseContext.WithPrecision(quotientDigits).Quo(result, x, y)
	result.Reduce(result)
	return condition, err
}

func ordering(wanted func(order types.Int) bool) operator {
	return func(left, right ref.Val) ref.Val {
		result := compare(left, right)
		if order, ok := result.(types.Int); ok {
			return types.Bool(wanted(order))
		}
		return result
	}
}

func arithmetic[Trait any](exact func(result, x, y *apd.Decimal) (apd.Condition, error), native func(Trait, ref.Val) ref.Val) operator {
	return func(left, right ref.Val) ref.Val {
		own := types.NoSuchOverloadErr()
		if operand, ok := left.(Trait); ok {
			own = native(operand, right)
		}
		// Two integers give an integer, as long as it fits.
		if !types.IsError(own) && left.Type() != types.DoubleType {
			return own
		}
		x, leftOK := asDecimal(left)
		y, rightOK := asDecimal(right)
		if !leftOK || !rightOK {
			return own
		}
		var result apd.Decimal
		if _, err := exact(&result, x, y); err != nil {
			return types.WrapErr(err)
		}
		return newDecimal(&result)
	}
}

func contains(item, container ref.Val) ref.Val {
	switch container := container.(type) {
	case traits.Lister:
		for it := container.Iterator(); it.HasNext() == types.True; {
			if equal(item, it.Next()) == types.True {
				return types.True
			}
		}
		return types.False
	case traits.Mapper:
		return container.Contains(item)
	default:
		return types.NoSuchOverloadErr()
	}
}
