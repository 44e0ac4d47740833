package importer

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
)

var (
	typeNames = []string{"string", "integer", "number", "boolean", "array", "object", "null"}
	numeric   = []string{
		"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
		"minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties",
	}
)

// scalars copies the keywords that hold no schema.
func (c *converter) scalars(from value.Object, to *value.Object, _ place) bool {
	set := func(keyword string, v value.Value) { *to = to.With(keyword, v) }
	if types := c.types(from); len(types) > 0 {
		set("type", typeValue(types))
	}
	switch format := value.Text(from.Get("format")); {
	case args.AssertsFormat(format):
		set("format", value.String(format))
	case format == "byte" || from.Get("contentEncoding") == value.String("base64"):
		set("contentEncoding", value.String("base64"))
	case strings.HasPrefix(format, "uint"):
		set("minimum", value.Int(0))
	case format != "" && !slices.Contains([]string{"float", "double", "password", "binary"}, format):
		c.remark("a `format` that Postern does not assert is left out, and so is not checked")
	}
	for _, keyword := range numeric {
		if n, ok := c.number(from, keyword); ok {
			set(keyword, n)
		}
	}
	for flag, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		// Draft 4, and so OpenAPI before 3.1, has a flag beside the bound.
		if i := slices.IndexFunc(*to, func(f value.Field) bool { return f.Name == bound }); i >= 0 && from.Get(flag) == value.Bool(true) {
			(*to)[i].Name = flag
		}
	}
	if from.Get("uniqueItems") == value.Bool(true) {
		set("uniqueItems", value.Bool(true))
	}
	if source, ok := from.Get("pattern").(value.String); ok {
		if pattern, ok := c.pattern(string(source)); ok {
			set("pattern", value.String(pattern))
		}
	}
	if only, ok := from.Lookup("const"); ok {
		set("const", only)
		return c.afford(only)
	}
	if choices, _ := from.Get("enum").(value.List); len(choices) > 0 {
		kept := slices.DeleteFunc(slices.Clone(choices), func(v value.Value) bool { return !c.afford(v) })
		set("enum", distinct(kept))
		return len(kept) > 0
	}
	return true
}

// retyped goes by the type where an enum's values are of another, as they are once YAML has read [1, 2] or [yes, no].
func (c *converter) retyped(schema value.Object, choices value.List) value.Object {
	fits := func(v value.Value) bool { return v == nil || admitsType(schema, typeOf(v)) }
	if items, isList := schema.Get("items").(value.Object); isList && !slices.ContainsFunc(choices, fits) {
		c.loosen("its `enum` is taken for that of its items, and is not checked of the list")
		return schema.Without("enum").With("items", both(items, value.Object{{Name: "enum", Value: choices}}))
	}
	respelled := slices.Clone(choices)
	for i, v := range choices {
		if fits(v) {
			continue
		}
		other := value.Value(value.String(value.Text(v)))
		if text, isText := v.(value.String); isText {
			other, _ = value.Parse([]byte(text), value.DefaultLimits())
		}
		if other != nil && fits(other) {
			c.loosen("its `enum` has values of another type, which are checked and sent as %s", typeOf(other))
			respelled[i] = other
		}
	}
	return schema.With("enum", distinct(respelled))
}

// number also reads one in quotes, as some generators write it.
func (c *converter) number(from value.Object, keyword string) (value.Number, bool) {
	v := from.Get(keyword)
	if text, quoted := v.(value.String); quoted && len(text) <= longestSummary {
		if parsed, err := value.Parse([]byte(text), value.DefaultLimits()); err == nil {
			v = parsed
		}
	}
	n, isNumber := v.(value.Number)
	if _, isFlag := from.Get(keyword).(value.Bool); v != nil && !isNumber && !isFlag {
		c.loosen("its `%s` is not a number, and is not checked", keyword)
	}
	return n, isNumber
}

// afford pays for data that is copied as it is, and refuses any that could hide words from a reviewer.
func (c *converter) afford(v value.Value) bool {
	if c.fuel < 0 {
		return false
	}
	if c.fuel -= len(value.JSON(v)); c.fuel >= 0 && hides(v) {
		c.narrow("a value with hidden characters is refused")
		return false
	}
	return c.fuel >= 0
}

func (c *converter) types(from value.Object) []string {
	var types []string
	for _, name := range typesOf(from) {
		if !slices.Contains(typeNames, name) {
			c.loosen("the type %s is unknown, and is not checked", value.Shorten(name, longestSummary))
			return nil
		}
		if !slices.Contains(types, name) {
			types = append(types, name)
		}
	}
	return types
}

func typeValue(types []string) value.Value {
	if len(types) == 1 {
		return value.String(types[0])
	}
	return value.Strings(types)
}

var escape = regexp.MustCompile(`\\u[0-9A-Fa-f]{4}|\\.`)

// pattern respells JavaScript's \uXXXX, so that both it and RE2 read the result.
func (c *converter) pattern(source string) (string, bool) {
	if c.fuel -= len(source); c.fuel < 0 {
		return "", false
	}
	pattern := escape.ReplaceAllStringFunc(source, func(escaped string) string {
		code, err := strconv.ParseUint(strings.TrimPrefix(escaped, `\u`), 16, 16)
		switch {
		case err != nil:
			return escaped
		case code <= 0xFF:
			return `\x` + escaped[4:]
		case hides(value.String(rune(code))):
			return `\x{` + escaped[2:] + `}`
		default:
			return string(rune(code))
		}
	})
	if _, err := regexp.Compile(pattern); err != nil || hides(value.String(pattern)) {
		c.loosen("the pattern %s is not one that RE2 reads, and is not checked", value.Shorten(source, longestSummary))
		return "", false
	}
	return pattern, true
}

// describe adds the source's words, which win over those of a $ref, and its default.
func (c *converter) describe(from, schema value.Object, at place) value.Object {
	if fallback := from.Get("default"); fallback != nil && len(value.JSON(fallback)) <= longestNote && !hides(fallback) {
		schema = schema.With("default", fallback)
	} else if fallback != nil {
		c.note("a default that is too long or has hidden characters is left out")
	}
	if c.terse && at.level > 0 {
		return schema
	}
	words, _ := from.Get("description").(value.String)
	if title, ok := from.Get("title").(value.String); ok && words == "" && !hasAny(schema, "description") {
		words = title
	}
	if description := c.words(string(words)); description != "" {
		c.fuel -= len(description)
		schema = schema.Without("description").With("description", value.String(description))
	}
	return schema
}

func (c *converter) words(description string) string {
	plain := Plain(description, 2*longestDescription)
	if len(plain) > longestDescription {
		c.note("a description is cut at %d bytes", longestDescription)
	}
	return value.Shorten(plain, longestDescription)
}
