package mcp

import (
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// scrub returns at most size bytes of text, with every part of the secrets masked.
func scrub(text string, secrets []value.Value, size int) string {
	var sought []string
	eachText(value.List(secrets), func(secret string) { sought = append(sought, secret) })
	return value.Shorten(secret.Excerpt(text, size, sought, masked), size)
}

// eachText visits the strings, numbers and field names in v.
func eachText(v value.Value, visit func(string)) {
	switch v := v.(type) {
	case value.String:
		visit(string(v))
	case value.Number:
		visit(string(v))
	case value.List:
		for _, item := range v {
			eachText(item, visit)
		}
	case value.Object:
		for _, field := range v {
			visit(field.Name)
			eachText(field.Value, visit)
		}
	}
}
