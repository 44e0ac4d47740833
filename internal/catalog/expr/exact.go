package expr

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"

	"github.com/postern-mcp/postern/internal/value"
)

// exactCalls replaces each of CEL's functions that would round a decimal, or
// fail on a mix of decimals and integers.
func exactCalls(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	apply := exactFunction(call.Function())
	if apply == nil {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), apply), nil
}

func exactFunction(name string) functions.FunctionOp {
	if apply := exactOperator(name); apply != nil {
		return func(args ...ref.Val) ref.Val { return apply(args[0], args[1]) }
	}
	switch name {
	case "int":
		return conversion(types.IntType)
	case "uint":
		return conversion(types.UintType)
	case "string":
		return conversion(types.StringType)
	case "double":
		return toDouble
	case "sort", "@sortByAssociatedKeys":
		return func(args ...ref.Val) ref.Val { return sortBy(args[0], args[len(args)-1]) }
	case "distinct":
		return distinct
	case "json.encode":
		return encodeJSON
	case "format":
		return format
	default:
		return nil
	}
}

var fractionLiteral = regexp.MustCompile(`^-?\s*\d*\.?\d+([eE][-+]?\d+)?`)

// exactLiterals reads each fraction again from the text, since the parser rounds it.
func exactLiterals(text string, tree *ast.AST) interpreter.InterpretableDecoratorV2 {
	literals, runes := map[int64]decimal{}, []rune(text)
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.LiteralKind)) {
		rounded, isDouble := node.AsLiteral().(types.Double)
		at, placed := tree.SourceInfo().GetOffsetRange(node.ID())
		if !isDouble || !placed {
			continue
		}
		digits := fractionLiteral.FindString(string(runes[min(int(at.Start), len(runes)):]))
		f, _ := strconv.ParseFloat(digits, 64)
		if exact, ok := value.Number(digits).Decimal(); ok && math.Abs(f) == math.Abs(float64(rounded)) {
			exact.Negative = rounded < 0
			exact.Reduce(exact)
			literals[node.ID()] = newDecimal(exact)
		}
	}
	return func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		_, isConstant := step.(interpreter.InterpretableConst)
		if exact, found := literals[step.ID()]; found && isConstant {
			return interpreter.NewConstValue(step.ID(), exact), nil
		}
		return step, nil
	}
}

// conversion goes by the value's own type, whatever the checker took it for.
func conversion(to *types.Type) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		switch args[0].(type) {
		case types.Null, *types.Type:
			return types.NoSuchOverloadErr()
		default:
			return args[0].ConvertToType(to)
		}
	}
}

func toDouble(args ...ref.Val) ref.Val {
	nearest := conversion(types.DoubleType)(args...)
	exact, ok := asDecimal(args[0])
	if text, isText := args[0].(types.String); isText {
		exact, ok = value.Number(text).Decimal()
	}
	// A text such as 1e-99999 is far too long once it is written out.
	if !ok || types.IsError(nearest) || exact.Exponent < -exactDigits {
		return nearest
	}
	return newDecimal(exact)
}

func sortBy(list, keyList ref.Val) ref.Val {
	items, isList := list.(traits.Lister)
	keys, hasKeys := keyList.(traits.Lister)
	if !isList || !hasKeys {
		return types.NoSuchOverloadErr()
	}
	type keyed struct{ key, item ref.Val }
	var pairs []keyed
	for i, key := range itemsOf(keys) {
		pairs = append(pairs, keyed{key, items.Get(types.Int(i))})
	}
	ordered := true
	slices.SortStableFunc(pairs, func(a, b keyed) int {
		order, ok := compare(a.key, b.key).(types.Int)
		ordered = ordered && ok
		return int(order)
	})
	if !ordered {
		return types.NewErr("the list's items cannot be compared with each other")
	}
	sorted := make([]ref.Val, len(pairs))
	for i, pair := range pairs {
		sorted[i] = pair.item
	}
	return types.NewList(adapter{}, sorted)
}

// distinct hashes the items, since no deadline could stop it from comparing every pair.
func distinct(args ...ref.Val) ref.Val {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	var kept []ref.Val
	alike := map[string][]ref.Val{}
	for _, item := range itemsOf(list) {
		v, _ := fromCEL(item) // What is not JSON shares the key of null.
		key := string(value.Canonical(v))
		if !slices.ContainsFunc(alike[key], func(earlier ref.Val) bool { return same(earlier, item) }) {
			alike[key], kept = append(alike[key], item), append(kept, item)
		}
	}
	return types.NewList(adapter{}, kept)
}

func encodeJSON(args ...ref.Val) ref.Val {
	v, err := fromCEL(args[0])
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(value.JSON(v))
}
