package expr

import (
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/postern-mcp/postern/internal/value"
)

// Type is what is known of a value when the catalog loads. The zero Type is Any.
type Type struct {
	plain  *types.Type
	fields Fields
}

// Fields is a set of named types: a record's fields, or a scope's variables.
type Fields map[string]Type

// The plain types.
var (
	Any     = Type{}
	Bool    = Type{plain: types.BoolType}
	Int     = Type{plain: types.IntType}
	String  = Type{plain: types.StringType}
	Strings = Type{plain: types.NewListType(types.StringType)}
)

// Record is an object that has only the given fields, so a misspelled one is
// caught at load. A field of type Any that is absent when the expression runs
// reads as null. Any other is ErrAbsent, so two absent texts are never equal.
func Record(fields Fields) Type {
	copied := Fields{}
	maps.Copy(copied, fields)
	return Type{fields: copied}
}

// recordProvider shows records to CEL as struct types.
type recordProvider struct {
	types.Provider
	records map[string]map[string]*types.Type
}

func (p *recordProvider) declare(path string, t Type) *types.Type {
	switch {
	case t.plain != nil:
		return t.plain
	case t.fields == nil:
		return types.DynType
	}
	fields := map[string]*types.Type{}
	for name, field := range t.fields {
		fields[name] = p.declare(path+"."+name, field)
	}
	// No identifier can spell this name, so it cannot shadow the variable.
	name := "<" + path + ">"
	p.records[name] = fields
	return types.NewObjectType(name)
}

func (p *recordProvider) FindStructType(name string) (*types.Type, bool) {
	if _, ours := p.records[name]; ours {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return p.Provider.FindStructType(name)
}

func (p *recordProvider) FindStructFieldNames(name string) ([]string, bool) {
	if fields, ours := p.records[name]; ours {
		return slices.Sorted(maps.Keys(fields)), true
	}
	return p.Provider.FindStructFieldNames(name)
}

func (p *recordProvider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	fields, ours := p.records[name]
	if !ours {
		return p.Provider.FindStructFieldType(name, field)
	}
	t, ok := fields[field]
	if !ok {
		return nil, false
	}
	return &types.FieldType{
		Type: t,
		IsSet: func(target any) bool {
			record, _ := target.(value.Object)
			return record.Get(field) != nil
		},
		GetFrom: func(target any) (any, error) { return fieldOf(target, field, t == types.DynType) },
	}, true
}

// fieldOf reads a record's field, which may be null only if its type is Any.
func fieldOf(target any, field string, isAny bool) (ref.Val, error) {
	record, ok := target.(value.Object)
	v := record.Get(field)
	if !ok || (v == nil && !isAny) {
		return nil, fmt.Errorf("no such key: %s", field)
	}
	return toCEL(v), nil
}
