package expr

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// equal is CEL's equality, with numbers compared exactly at any depth.
func equal(left, right ref.Val) ref.Val { return types.Bool(same(left, right)) }

func same(left, right ref.Val) bool {
	if x, y, ok := exactPair(left, right); ok {
		return x.Cmp(y) == 0
	}
	switch left := left.(type) {
	case decimal:
		return false
	case *types.Optional:
		other, ok := right.(*types.Optional)
		return ok && left.HasValue() == other.HasValue() && (!left.HasValue() || same(left.GetValue(), other.GetValue()))
	case traits.Mapper:
		other, ok := right.(traits.Mapper)
		return ok && left.Size() == other.Size() && sameMembers(hashed(left), hashed(other))
	case traits.Lister:
		other, ok := right.(traits.Lister)
		return ok && slices.EqualFunc(itemsOf(left), itemsOf(other), same)
	default:
		return types.Equal(left, right) == types.True
	}
}

func sameMembers(left, right traits.Mapper) bool {
	return !slices.ContainsFunc(itemsOf(left), func(key ref.Val) bool {
		other, found := right.Find(key)
		return !found || !same(left.Get(key), other)
	})
}

// itemsOf returns a list's items, or a map's keys.
func itemsOf(container traits.Iterable) []ref.Val {
	var items []ref.Val
	for it := container.Iterator(); it.HasNext() == types.True; {
		items = append(items, it.Next())
	}
	return items
}

func compare(left, right ref.Val) ref.Val {
	if x, y, ok := exactPair(left, right); ok {
		return types.Int(x.Cmp(y))
	}
	if comparer, ok := builtIn(left).(traits.Comparer); ok {
		return comparer.Compare(builtIn(right))
	}
	return types.NoSuchOverloadErr()
}

// builtIn returns v as one of CEL's own values.
func builtIn(v ref.Val) ref.Val {
	if d, ok := v.(decimal); ok {
		return d.double()
	}
	return v
}
