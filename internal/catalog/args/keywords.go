package args

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/text/suggest"
	"github.com/postern-mcp/postern/internal/value"
)

// holding says how a keyword's value holds further schemas.
type holding int

const (
	noSchema holding = iota
	oneSchema
	schemaList
	schemaMap
)

type keyword struct {
	holds holding
	// constrains is the type of the values that it constrains, if not all.
	constrains string
	// needs is a keyword without which a validator ignores this one.
	needs string
}

// keywords is all of JSON Schema 2020-12 that an argument may use. It lacks
// $id, $schema, anchors and dynamic references, which change how the rest is read.
var keywords = map[string]keyword{
	"title": {}, "description": {}, "default": {}, "examples": {}, "deprecated": {},
	"readOnly": {}, "writeOnly": {}, "$comment": {},
	"type": {}, "enum": {}, "const": {}, "$ref": {},

	"minimum":          {constrains: "number"},
	"maximum":          {constrains: "number"},
	"exclusiveMinimum": {constrains: "number"},
	"exclusiveMaximum": {constrains: "number"},
	"multipleOf":       {constrains: "number"},

	"minLength":        {constrains: "string"},
	"maxLength":        {constrains: "string"},
	"pattern":          {constrains: "string"},
	"format":           {constrains: "string"},
	"contentEncoding":  {constrains: "string"},
	"contentMediaType": {constrains: "string"},

	"items":            {constrains: "array", holds: oneSchema},
	"prefixItems":      {constrains: "array", holds: schemaList},
	"unevaluatedItems": {constrains: "array", holds: oneSchema},
	"contains":         {constrains: "array", holds: oneSchema},
	"minContains":      {constrains: "array", needs: "contains"},
	"maxContains":      {constrains: "array", needs: "contains"},
	"minItems":         {constrains: "array"},
	"maxItems":         {constrains: "array"},
	"uniqueItems":      {constrains: "array"},

	"properties":            {constrains: "object", holds: schemaMap},
	"patternProperties":     {constrains: "object", holds: schemaMap},
	"dependentSchemas":      {constrains: "object", holds: schemaMap},
	"additionalProperties":  {constrains: "object", holds: oneSchema},
	"unevaluatedProperties": {constrains: "object", holds: oneSchema},
	"propertyNames":         {constrains: "object", holds: oneSchema},
	"required":              {constrains: "object"},
	"dependentRequired":     {constrains: "object"},
	"minProperties":         {constrains: "object"},
	"maxProperties":         {constrains: "object"},

	"$defs": {holds: schemaMap},
	"allOf": {holds: schemaList},
	"anyOf": {holds: schemaList},
	"oneOf": {holds: schemaList},
	"not":   {holds: oneSchema},
	"if":    {holds: oneSchema},
	"then":  {holds: oneSchema, needs: "if"},
	"else":  {holds: oneSchema, needs: "if"},
}

// declarationKeys stand beside an argument's schema, and never inside it.
var declarationKeys = []string{"optional", "sensitive"}

// rewrite returns a copy of schema in which change has replaced it and every
// schema inside it.
func rewrite(schema value.Value, at path, change func(value.Object, path) value.Object) value.Value {
	object, ok := schema.(value.Object)
	if !ok {
		return schema
	}
	object = slices.Clone(change(object, at))
	for i, field := range object {
		holds, inside := keywords[field.Name].holds, at.with(field.Name)
		list, isList := field.Value.(value.List)
		named, isMap := field.Value.(value.Object)
		switch {
		case holds == oneSchema:
			object[i].Value = rewrite(field.Value, inside, change)
		case holds == schemaList && isList:
			list = slices.Clone(list)
			for j := range list {
				list[j] = rewrite(list[j], inside.with(strconv.Itoa(j)), change)
			}
			object[i].Value = list
		case holds == schemaMap && isMap:
			named = slices.Clone(named)
			for j := range named {
				named[j].Value = rewrite(named[j].Value, inside.with(named[j].Name), change)
			}
			object[i].Value = named
		}
	}
	return object
}

// walk visits schema and every schema inside it.
func walk(schema value.Object, at path, visit func(value.Object, path)) {
	rewrite(schema, at, func(schema value.Object, at path) value.Object {
		visit(schema, at)
		return schema
	})
}

// checkKeywords refuses whatever a validator would ignore, since an ignored
// constraint is an open gate.
func (c *compilation) checkKeywords() {
	walk(c.Schema, nil, func(schema value.Object, at path) {
		for _, field := range schema {
			c.checkKeyword(schema, field.Name, at.with(field.Name))
		}
		for _, name := range typesOf(schema) {
			if _, ok := kindsOfType[name]; !ok {
				c.refuseChoice(at.with("type"), name, slices.Sorted(maps.Keys(kindsOfType)))
			}
		}
		if format, ok := schema.Get("format").(value.String); ok && !slices.Contains(formats, string(format)) {
			c.refuseChoice(at.with("format"), string(format), formats)
		}
	})
}

func (c *compilation) checkKeyword(schema value.Object, name string, at path) {
	k, known := keywords[name]
	if name == "format" && integerBits[value.Text(schema.Get(name))] > 0 {
		k.constrains = "number"
	}
	_, hasNeeded := schema.Lookup(k.needs)
	switch {
	case slices.Contains(declarationKeys, name):
		c.refuse(at, "%s has no effect inside a schema; set %s on the whole argument", at, name)
	case !known:
		fix := "remove it"
		if nearest, ok := suggest.Nearest(name, append(slices.Sorted(maps.Keys(keywords)), declarationKeys...)); ok {
			fix = "did you mean " + nearest + "?"
		}
		c.refuse(at, "%s is not a JSON Schema keyword that an argument can use; %s", at, fix)
	case k.needs != "" && !hasNeeded:
		c.refuse(at, "%s has no effect without %s; add that, or remove it", at, k.needs)
	case k.constrains != "" && !admits(schema, k.constrains):
		c.refuse(at, "%s has no effect, as it constrains only the type %s; change the keyword or the type", at, k.constrains)
	}
}

func (c *compilation) refuseChoice(at path, got string, among []string) {
	fix := "use one of " + strings.Join(among, ", ")
	if nearest, ok := suggest.Nearest(got, among); ok {
		fix = "did you mean " + nearest + "?"
	}
	c.refuse(at, "%s %q is unknown; %s", at, got, fix)
}

// typesOf returns the names under a schema's type keyword.
func typesOf(schema value.Object) []string {
	written, ok := schema.Lookup("type")
	if !ok {
		return nil
	}
	list, ok := written.(value.List)
	if !ok {
		list = value.List{written}
	}
	names := make([]string, len(list))
	for i, name := range list {
		names[i] = value.Text(name)
	}
	return names
}

// admits reports whether the schema's type keyword lets in values of the named
// type. A misspelled type admits all, so that it is reported only once.
func admits(schema value.Object, typeName string) bool {
	names := typesOf(schema)
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
		admitted, known := kindsOfType[name]
		return !known || admitted&kindsOfType[typeName] != 0
	})
}
