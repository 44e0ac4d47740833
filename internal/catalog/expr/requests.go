package expr

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/postern-mcp/postern/internal/value"
)

// These functions spell a request's values. Each lets an absent argument through.
var (
	delimitedFunction = cel.Function("delimited",
		cel.Overload("delimited_items", []*cel.Type{cel.DynType, cel.StringType}, cel.DynType,
			cel.BinaryBinding(func(v, between ref.Val) ref.Val { return delimited(v, between, between) })),
		cel.Overload("delimited_pairs", []*cel.Type{cel.DynType, cel.StringType, cel.StringType}, cel.DynType,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val { return delimited(args[0], args[1], args[2]) })))
	mergeFunction = cel.Function("merge",
		cel.Overload("merge", []*cel.Type{cel.DynType, cel.DynType}, cel.DynType, cel.BinaryBinding(merge)))
)

// delimited joins a list's items, or a map's names and values, into one text. It is null if there are none.
func delimited(source, between, afterName ref.Val) ref.Val {
	v, err := fromCEL(source)
	if err != nil {
		return types.WrapErr(err)
	}
	var texts []string
	add := func(prefix string, item value.Value) {
		if item != nil {
			texts = append(texts, prefix+value.Text(item))
		}
	}
	switch v := v.(type) {
	case value.List:
		for _, item := range v {
			add("", item)
		}
	case value.Object:
		for _, field := range v {
			add(field.Name+string(afterName.(types.String)), field.Value)
		}
	default:
		add("", v)
	}
	if texts == nil {
		return types.NullValue
	}
	return types.String(strings.Join(texts, string(between.(types.String))))
}

// merge lays the second map over the first. Null counts as an empty map.
func merge(under, over ref.Val) ref.Val {
	merged := value.Object{}
	places := map[string]int{}
	for _, source := range []ref.Val{under, over} {
		v, err := fromCEL(source)
		fields, isMap := v.(value.Object)
		if err != nil || (v != nil && !isMap) {
			return types.NewErr("merge takes two maps")
		}
		for _, field := range fields {
			if at, taken := places[field.Name]; taken {
				merged[at] = field
			} else {
				places[field.Name], merged = len(merged), append(merged, field)
			}
		}
	}
	return object{merged}
}
