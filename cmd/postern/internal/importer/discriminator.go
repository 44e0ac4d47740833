package importer

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// tagged adds to a choice the values by which OpenAPI's discriminator picks it, since a model cannot know them.
func (c *converter) tagged(choice value.Value, discriminator value.Object) value.Value {
	schema, _ := choice.(value.Object)
	property, name := value.Text(discriminator.Get("propertyName")), SchemaName(schema.Get("$ref"))
	if property == "" || name == "" || name == SchemaName(discriminator.Get("defaultMapping")) {
		return choice
	}
	parts, _ := partsOf(choice, c.resolve)
	var tags value.List
	mapping, _ := discriminator.Get("mapping").(value.Object)
	for _, entry := range mapping {
		if SchemaName(entry.Value) == name {
			tags = append(tags, value.String(entry.Name))
		}
	}
	c.fuel -= len(parts) + len(mapping)
	for _, part := range parts {
		for _, keyword := range []string{"x-ms-discriminator-value", "x-discriminator-value"} {
			if tag := part.Get(keyword); tag != nil && tags == nil {
				tags = value.List{tag}
			}
		}
	}
	if tags == nil {
		tags = value.List{value.String(name)}
	}
	// The property's own schema knows better than a name.
	for _, part := range parts {
		own, _ := partsOf(propertiesOf(part).Get(property), c.resolve)
		if slices.ContainsFunc(own, func(s value.Object) bool {
			listed := Texts(s.Get("enum"))
			return hasAny(s, "const") || !admitsType(s, "string") || (hasAny(s, "enum") && (len(listed) == 1 || !slices.Contains(listed, value.Text(tags[0]))))
		}) {
			return choice
		}
	}
	return schema.With("properties", propertiesOf(schema).With(property, value.Object{{Name: "enum", Value: tags}})).
		With("required", value.Strings(append(Texts(schema.Get("required")), property)))
}

// SchemaName is the last word of a reference, by which a discriminator knows a schema.
func SchemaName(ref value.Value) string {
	text, _ := ref.(value.String)
	return string(text[strings.LastIndexByte(string(text), '/')+1:])
}
