package args

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

func publish(arguments []*argument) json.RawMessage {
	properties := value.Object{}
	var required []string
	for _, a := range arguments {
		properties = append(properties, value.Field{Name: a.Name, Value: rewrite(a.Schema, nil, a.forClients)})
		if a.required() || a.gated {
			required = append(required, a.Name)
		}
	}
	schema := value.Object{{Name: "type", Value: value.String("object")}, {Name: "properties", Value: properties}}
	if len(required) > 0 {
		schema = schema.With("required", value.Strings(required))
	}
	return value.JSON(schema.With("additionalProperties", value.Bool(false)))
}

// forClients makes one of the argument's schemas fit its place in the tool's.
func (a *argument) forClients(schema value.Object, _ path) value.Object {
	if ref, ok := schema.Get("$ref").(value.String); ok {
		schema = schema.With("$ref", value.String("#/properties/"+a.Name+strings.TrimPrefix(string(ref), "#")))
	}
	if a.set != nil {
		schema = schema.Without("maxLength") // No model comes near it, and each would pay to read it.
	}
	// Some clients drop a tool that has an array without items.
	if _, ok := schema.Lookup("items"); !ok && slices.Contains(typesOf(schema), "array") {
		schema = schema.With("items", value.Object{})
	}
	return schema
}
