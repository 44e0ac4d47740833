package args

import (
	"bytes"

	"github.com/postern-mcp/postern/internal/value"
)

// AllowsKeyword reports whether an argument may use the keyword, beside the others of its schema.
func AllowsKeyword(schema value.Object, keyword string) bool {
	var c compilation
	c.argument = &argument{}
	c.checkKeyword(schema, keyword, path{keyword})
	return len(c.problems) == 0
}

// AsksForNull reports whether a null for an argument of this schema is a value, and not the lack of one.
func AsksForNull(schema value.Object) bool {
	c := compilation{argument: &argument{Declared: Declared{Schema: schema}}}
	c.compile()
	return c.form.asksForNull()
}

// IsInstant reports whether an argument of this schema is a date-time, or a list of them.
func IsInstant(schema value.Object) bool {
	const format = "date-time"
	if !bytes.Contains(value.JSON(schema), []byte(format)) {
		return false // Few schemas are worth compiling twice.
	}
	c := compilation{argument: &argument{Declared: Declared{Schema: schema}}}
	c.compile()
	return c.form != nil && (c.form.format == format || c.form.otherItems != nil && c.form.otherItems.format == format)
}
