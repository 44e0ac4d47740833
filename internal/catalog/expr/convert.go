package expr

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/postern-mcp/postern/internal/value"
)

// run pays for watching the deadline only where an expression can loop.
func (e *Expr) run(ctx context.Context, vars activation) (out ref.Val, err error) {
	switch {
	case e.program == nil:
		out, err = fieldOf(value.Object(vars).Get(arguments), e.argument, e.isAny)
	case e.loops:
		out, _, err = e.program.ContextEval(ctx, vars)
	default:
		out, _, err = e.program.Eval(vars)
	}
	return out, err
}

// activation hands CEL its variables. One that is not set is null.
type activation value.Object

func (a activation) ResolveName(name string) (any, bool) {
	return toCEL(value.Object(a).Get(name)), true
}

func (activation) Parent() interpreter.Activation { return nil }

type adapter struct{}

func (adapter) NativeToValue(native any) ref.Val {
	if v, ours := native.(value.Value); ours {
		return toCEL(v)
	}
	return types.DefaultTypeAdapter.NativeToValue(native)
}

// toCEL converts one level, so an expression pays only for what it reads.
func toCEL(v value.Value) ref.Val {
	switch v := v.(type) {
	case value.Bool:
		return types.Bool(v)
	case value.String:
		return types.String(v)
	case value.Bytes:
		return types.Bytes(v)
	case value.Number:
		if i, ok := v.Int64(); ok {
			return types.Int(i)
		}
		return decimal{v}
	case value.List:
		return types.NewList(adapter{}, v)
	case value.Object:
		return object{v}
	default:
		return types.NullValue
	}
}

func fromCEL(v ref.Val) (value.Value, error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool:
		return value.Bool(v), nil
	case types.String:
		return value.String(v), nil
	case types.Bytes:
		return value.Bytes(v), nil
	case types.Int:
		return value.Int(v), nil
	case types.Uint:
		return value.Number(strconv.FormatUint(uint64(v), 10)), nil
	case types.Double:
		return value.Float(float64(v)), nil
	case decimal:
		return v.number, nil
	case types.Timestamp:
		return value.String(v.UTC().Format(time.RFC3339Nano)), nil
	case types.Duration:
		return value.String(v.String()), nil
	case *types.Optional:
		if !v.HasValue() {
			return nil, nil
		}
		return fromCEL(v.GetValue())
	case object:
		return v.fields, nil
	case traits.Mapper:
		return fromMap(v)
	case traits.Lister:
		return fromList(v)
	default:
		return nil, fmt.Errorf("a %s is not a JSON value", v.Type().TypeName())
	}
}

func fromList(items traits.Lister) (value.Value, error) {
	list := value.List{}
	for it := items.Iterator(); it.HasNext() == types.True; {
		item, err := fromCEL(it.Next())
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

// fromMap sorts by name, since a CEL map has no order of its own.
func fromMap(entries traits.Mapper) (value.Value, error) {
	fields := value.Object{}
	for it := entries.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		v, err := fromCEL(entries.Get(key))
		if err != nil {
			return nil, err
		}
		fields = append(fields, value.Field{Name: fmt.Sprint(key.Value()), Value: v})
	}
	slices.SortFunc(fields, func(a, b value.Field) int { return strings.Compare(a.Name, b.Name) })
	return fields, nil
}
