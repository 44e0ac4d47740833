package shape

import (
	"cmp"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	cutHint     = "The fields in cut were too long to show whole."
	cutAdvice   = "For the rest, use a tool that returns less, or tell the user."
	mostCuts    = 3
	longestPath = 48
)

// Fit returns the object within room bytes. If it has to cut, it says which
// fields, and gives the advice on how to get the rest.
func Fit(object value.Object, room int, advice string) value.Object {
	if value.Size(object) <= room {
		return object
	}
	return shrink(object, room, func(clipped value.Value, cut value.List) value.Object {
		fields, _ := clipped.(value.Object)
		return withOwn(withOwn(fields, "cut", cut), "hint", sentences(cutHint, cmp.Or(advice, cutAdvice)))
	})
}

// shrink clips v harder until the result that is built around it fits.
func shrink(v value.Value, room int, build func(clipped value.Value, cut value.List) value.Object) value.Object {
	for share := room; ; {
		clipped, cuts := value.Clip(v, share)
		result := build(clipped, describe(cuts))
		over := value.Size(result) - room
		if over <= 0 || share == 0 {
			return result
		}
		share = max(min(share, value.Size(clipped))-over, 0)
	}
}

func describe(cuts []value.Cut) value.List {
	described := value.List{}
	for _, cut := range cuts[:min(len(cuts), mostCuts)] {
		path, _ := value.Clip(value.String(cmp.Or(cut.Path, "(the rest)")), longestPath)
		described = append(described, value.Object{{Name: "field", Value: path}, {Name: "bytes", Value: value.Int(cut.Bytes)}})
	}
	return described
}
