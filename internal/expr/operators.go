package expr

import (
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/cockroachdb/apd/v3"

	"github.com/postern-mcp/postern/internal/value"
)

// Sums and products of any two numbers within the limits are exact. A quotient
// may never end, so it stops at the digits of a 128-bit decimal.
const (
	exactDigits    = 1000
	quotientDigits = 34
)

type operator func(left, right ref.Val) ref.Val

// exactArithmetic replaces CEL's binary operators, which dispatch on the left
// operand and so cannot know a decimal on the right.
func exactArithmetic(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	apply := exactOperator(call.Function())
	if apply == nil {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(),
		func(operands ...ref.Val) ref.Val { return apply(operands[0], operands[1]) }), nil
}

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
		return arithmetic(apd.BaseContext.WithPrecision(exactDigits).Add, traits.Adder.Add)
	case operators.Subtract:
		return arithmetic(apd.BaseContext.WithPrecision(exactDigits).Sub, traits.Subtractor.Subtract)
	case operators.Multiply:
		return arithmetic(apd.BaseContext.WithPrecision(exactDigits).Mul, traits.Multiplier.Multiply)
	case operators.Divide:
		return arithmetic(quotient, traits.Divider.Divide)
	default:
		return nil
	}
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

func arithmetic[Trait any](exact func(result, x, y *apd.Decimal) (apd.Condition, error), builtIn func(Trait, ref.Val) ref.Val) operator {
	return func(left, right ref.Val) ref.Val {
		if x, y, ok := exactPair(left, right); ok {
			var result apd.Decimal
			if _, err := exact(&result, x, y); err != nil {
				return types.WrapErr(err)
			}
			return decimal{value.FromDecimal(&result)}
		}
		if operand, ok := left.(Trait); ok {
			return builtIn(operand, right)
		}
		return types.NoSuchOverloadErr()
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
