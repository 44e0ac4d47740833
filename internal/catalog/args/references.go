package args

import (
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// reference is a $ref: where it stands and the schema that it points to.
type reference struct{ at, target path }

// checkReferences keeps each $ref inside the argument's own checked schemas.
// It refuses recursion, which can make validation exponential in a value's depth.
func (c *compilation) checkReferences() {
	var schemas []path
	walk(c.Schema, nil, func(_ value.Object, at path) { schemas = append(schemas, at) })
	var references []reference
	walk(c.Schema, nil, func(schema value.Object, at path) {
		written, ok := schema.Lookup("$ref")
		if !ok {
			return
		}
		at = at.with("$ref")
		target, ok := targetOf(value.Text(written))
		if !ok || !slices.ContainsFunc(schemas, func(p path) bool { return slices.Equal(p, target) }) {
			c.refuse(at, "%s %q is no schema inside this argument, and nothing is ever loaded; write the schema in place, or under $defs and refer to #/$defs/NAME", at, value.Text(written))
			return
		}
		references = append(references, reference{at: at, target: target})
	})
	for i, r := range references {
		if leadsBack(references, i) {
			c.refuse(r.at, "%s makes the schema contain itself; write out the levels that you need", r.at)
		}
	}
}

func targetOf(ref string) (path, bool) {
	if ref == "" || ref[0] != '#' {
		return nil, false
	}
	text, err := url.PathUnescape(ref[1:])
	pointer := jsontext.Pointer(text)
	if err != nil || !pointer.IsValid() {
		return nil, false
	}
	return slices.Collect(pointer.Tokens()), true
}

// leadsBack reports whether following references from the start reaches it again.
func leadsBack(references []reference, start int) bool {
	reached := make([]bool, len(references))
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		for i, next := range references {
			if !reached[i] && next.at.isUnder(references[queue[0]].target) {
				reached[i] = true
				queue = append(queue, i)
			}
		}
	}
	return reached[start]
}
