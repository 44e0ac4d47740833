package expr

import (
	"cmp"
	"regexp"
	"strconv"
	"sync"

	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/cockroachdb/apd/v3"
)

var clause = regexp.MustCompile(`%(?:\.(\d+))?(.)`)

// format writes out the numbers under %s, %d and %f, which CEL would round to
// doubles, and leaves the rest to CEL.
func format(args ...ref.Val) ref.Val {
	text, isText := args[0].(types.String)
	list, isList := args[1].(traits.Lister)
	if !isText || !isList {
		return types.NoSuchOverloadErr()
	}
	items, at := itemsOf(list), -1
	rewritten := clause.ReplaceAllStringFunc(string(text), func(written string) string {
		if written == "%%" {
			return written
		}
		if at++; at >= len(items) {
			return written
		}
		parts := clause.FindStringSubmatch(written)
		digits, ok := formatNumber(items[at], parts[2], cmp.Or(parts[1], "6"))
		if !ok {
			return written
		}
		items[at] = types.String(digits)
		return "%s"
	})
	bindings, err := builtInFormat()
	if err != nil {
		return types.WrapErr(err)
	}
	return bindings[0].Function(types.String(rewritten), types.NewList(adapter{}, items))
}

func formatNumber(v ref.Val, verb, precision string) (string, bool) {
	exact, ok := asDecimal(v)
	if ok && verb == "f" {
		places, err := strconv.ParseInt(precision, 10, 8)
		if err != nil {
			return "", false
		}
		rounding := apd.BaseContext.WithPrecision(exactDigits)
		rounding.Rounding = apd.RoundHalfEven
		if _, err := rounding.Quantize(exact, exact, -int32(places)); err != nil {
			return "", false
		}
	}
	if !ok || (verb != "f" && verb != "d" && verb != "s") {
		return "", false
	}
	return string(newDecimal(exact).number), true
}

var builtInFormat = sync.OnceValues(func() ([]*functions.Overload, error) {
	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	return env.Functions()["format"].Bindings()
})
