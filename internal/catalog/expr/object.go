package expr

import (
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/postern-mcp/postern/internal/value"
)

// object is a CEL map that keeps the order of its fields.
type object struct{ fields value.Object }

var _ traits.Mapper = object{}

func (o object) Type() ref.Type { return types.MapType }
func (o object) Value() any     { return o.fields }
func (o object) Size() ref.Val  { return types.Int(len(o.fields)) }

func (o object) IsZeroValue() bool { return len(o.fields) == 0 }

func (o object) Find(key ref.Val) (ref.Val, bool) {
	name, isText := key.(types.String)
	v, found := o.fields.Lookup(string(name))
	if !isText || !found {
		return nil, false
	}
	return toCEL(v), true
}

func (o object) Get(key ref.Val) ref.Val {
	if v, found := o.Find(key); found {
		return v
	}
	return types.NewErr("no such key: %v", key)
}

func (o object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o object) Iterator() traits.Iterator {
	names := make([]string, len(o.fields))
	for i, field := range o.fields {
		names[i] = field.Name
	}
	return types.NewStringList(adapter{}, names).Iterator()
}

func (o object) Equal(other ref.Val) ref.Val { return equal(o, other) }

func (o object) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.MapType:
		return o
	case types.TypeType:
		return types.MapType
	default:
		return types.NewErr("a map cannot become a %s", t.TypeName())
	}
}

func (o object) ConvertToNative(t reflect.Type) (any, error) { return hashed(o).ConvertToNative(t) }

// hashed returns a map that finds a key without a search, for work that looks up every key.
func hashed(m traits.Mapper) traits.Mapper {
	o, isObject := m.(object)
	if !isObject {
		return m
	}
	entries := make(map[ref.Val]ref.Val, len(o.fields))
	for _, field := range o.fields {
		entries[types.String(field.Name)] = toCEL(field.Value)
	}
	return types.NewRefValMap(adapter{}, entries)
}
