package importer

import (
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/value"
)

const (
	// mostRepeats is how often a schema may stand inside itself.
	mostRepeats = 2
	// visitCost is the fuel for one schema, besides that for its keywords and constants.
	visitCost = 8
)

// converter writes out a source's schema as JSON Schema 2020-12 with no $ref.
// What it cannot hold it refuses, so that what passes is valid at the source.
// Where it has to accept more, it leaves a note.
type converter struct {
	bounds
	resolve Resolver
	// fuel bounds the work, since a few references can stand for a huge tree.
	fuel int
	// open counts the references that are being followed.
	open map[string]int
	changes
	// loosened and narrowed count the changes of meaning.
	loosened, narrowed int
}

// changes tell how a schema differs from the source's. Many arguments share a remark.
type changes struct{ notes, remarks []string }

// place is where a schema stands in its argument.
type place struct {
	level int
	// optional is set if the property that holds it can be refused whole.
	optional bool
}

func (c *converter) loosen(format string, a ...any) { c.loosened++; c.note(format, a...) }
func (c *converter) narrow(format string, a ...any) { c.narrowed++; c.note(format, a...) }

func (c *converter) note(format string, a ...any) {
	const most = 5
	note := fmt.Sprintf(format, a...)
	if len(c.notes) >= most && !slices.Contains(c.notes, note) {
		note = "it differs from the source in more ways than these"
	}
	if !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

func (c *converter) remark(note string) {
	if !slices.Contains(c.remarks, note) {
		c.remarks = append(c.remarks, note)
	}
}

// schema gives false if no value is to pass.
func (c *converter) schema(source value.Value, at place) (value.Object, bool) {
	from, _ := source.(value.Object)
	if c.fuel -= visitCost + len(from); c.fuel < 0 || source == value.Bool(false) {
		return nil, false
	}
	if at.optional && at.level > c.depth && hasAny(from, "properties") {
		c.narrow("optional objects more than %d deep in it are refused, to keep it small", c.depth)
		return nil, false
	}
	schema, loosened, narrowed := value.Object{}, c.loosened, c.narrowed
	for _, stage := range []func(from value.Object, to *value.Object, at place) bool{
		c.scalars, c.object, c.array, c.conditions, c.choices, c.parts,
	} {
		if stage(from, &schema, at) {
			continue
		}
		if c.narrowed == narrowed {
			c.narrow("a schema with a part that no value fits is refused whole")
		}
		return nil, false
	}
	if from.Get("unevaluatedProperties") == value.Bool(false) && c.loosened == loosened {
		schema = schema.With("unevaluatedProperties", value.Bool(false))
	} else if others := from.Get("unevaluatedProperties"); others != nil && others != value.Bool(true) {
		c.loosen("its `unevaluatedProperties` is not checked")
	}
	if slices.Contains(typesOf(schema), "array") && !hasAny(schema, "items") {
		schema = schema.With("items", value.Object{})
	}
	if choices, listed := schema.Get("enum").(value.List); listed {
		schema = c.retyped(schema, choices)
	}
	if offersNull(from) {
		schema = c.withNull(schema)
	}
	kept := effective(schema)
	if len(kept) < len(schema) {
		c.remark("a keyword that means nothing for its schema's type, such as a number's `maxLength`, is left out")
	}
	return c.describe(from, kept, at), true
}

// inner converts a schema that stands inside another, where a default is only words.
func (c *converter) inner(source value.Value, at place) (value.Object, bool) {
	schema, possible := c.schema(source, at)
	if fallback := schema.Get("default"); fallback != nil {
		schema = schema.Without("default")
		if !c.terse {
			schema = schema.With("description", value.String(withDefault(value.Text(schema.Get("description")), fallback)))
		}
	}
	return append(value.Object{}, schema...), possible
}

// parts adds what $ref and allOf ask for.
func (c *converter) parts(from value.Object, to *value.Object, at place) bool {
	add := func(source value.Value) bool {
		part, possible := c.schema(source, at)
		*to = both(*to, part)
		return possible
	}
	if ref := from.Get("$ref"); ref != nil && !c.follow(ref, add) {
		return false
	}
	all, _ := from.Get("allOf").(value.List)
	return !slices.ContainsFunc(all, func(part value.Value) bool { return !add(part) })
}

func (c *converter) follow(ref value.Value, add func(value.Value) bool) bool {
	name := value.Text(ref)
	target, err := c.resolve.follow(ref)
	if err != nil {
		c.loosen("the $ref %s %v, so any value passes there", value.Shorten(name, longestSummary), err)
		return true
	}
	if c.open[name] >= mostRepeats {
		c.narrow("it contains itself, and is cut after %d levels", mostRepeats)
		return false
	}
	c.open[name]++
	defer func() { c.open[name]-- }()
	return add(target)
}

func (c *converter) choices(from value.Object, to *value.Object, at place) bool {
	for _, keyword := range []string{"anyOf", "oneOf"} {
		sources, _ := from.Get(keyword).(value.List)
		if len(sources) == 0 {
			continue
		}
		var kept value.List
		loosened := c.loosened
		discriminator, _ := from.Get("discriminator").(value.Object)
		for _, source := range sources {
			if c.fuel < 0 {
				return false
			}
			if choice, possible := c.inner(c.tagged(source, discriminator), at); possible {
				kept = append(kept, choice)
			}
		}
		// Choices that overlap, by our doing or for a discriminator to tell apart, would refuse each other's values.
		if c.loosened > loosened || hasAny(from, "discriminator") {
			keyword = "anyOf"
		}
		switch len(kept) {
		case 0:
			return false
		case 1:
			only, _ := kept[0].(value.Object)
			*to = both(*to, only)
		default:
			*to = both(*to, value.Object{{Name: keyword, Value: kept}})
		}
	}
	return true
}

// conditions keeps each group of keywords whole or not at all, since under
// them a narrower schema can mean a wider one.
func (c *converter) conditions(from value.Object, to *value.Object, at place) bool {
	for _, group := range [][]string{{"not"}, {"if", "then", "else"}, {"contains"}, {"propertyNames"}} {
		if !hasAny(from, group[0]) {
			continue
		}
		changes, kept := c.loosened+c.narrowed, *to
		for _, keyword := range group {
			if source, ok := from.Lookup(keyword); ok {
				schema, possible := c.inner(source, place{level: at.level})
				if !possible {
					schema = nothing
				}
				kept = kept.With(keyword, schema)
			}
		}
		if c.loosened+c.narrowed > changes {
			c.loosen("its `%s` is not checked", group[0])
			continue
		}
		*to = kept
	}
	for _, keyword := range []string{"dependentSchemas", "unevaluatedItems", "$dynamicRef", "$recursiveRef"} {
		if hasAny(from, keyword) {
			c.loosen("its `%s` is not checked", keyword)
		}
	}
	return true
}

// nothing is the schema `false`, in a form that every client reads.
var nothing = value.Object{{Name: "not", Value: value.Object{}}}
