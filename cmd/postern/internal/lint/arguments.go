package lint

import (
	"slices"
	"strings"
	"unicode"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

func (r *Report) checkArguments(t *catalog.Tool) {
	for _, argument := range t.Written.Keys.Get("args").Entries() {
		if strings.TrimSpace(argument.Value.Get("description").RawText()) == "" {
			r.warn(t.Written, rule.ArgumentDescription, argument.Key, "say what it is and where its value comes from, with an example",
				"`%s` has no description, so a model fills it from its name alone", argument.Name)
		}
		r.checkSchema(t, argument, argument.Name, "")
	}
}

// checkSchema checks an argument or a part of one. The descriptions around a part may give its unit.
func (r *Report) checkSchema(t *catalog.Tool, part yamldoc.Entry, path, described string) {
	schema := part.Value
	if !schema.IsMapping() || hasAny(schema, "enum", "const", "$ref", "oneOf", "anyOf", "allOf") {
		return
	}
	name := wordsOf(part.Name)
	described += " " + schema.Get("description").RawText()
	if missing := missingBound(schema, name, t.ReadOnly); missing != "" {
		r.warn(t.Written, rule.ArgumentBound, part.Key, "give it "+missing, "`%s` is not bounded, so whatever a model makes up reaches the backend", path)
	}
	if isNumber(schema) && len(name) > 0 && measures[name[len(name)-1]] && !givesUnit(part.Name+described) {
		r.warn(t.Written, rule.ArgumentUnit, part.Key, "put the unit in its name or its description, as in amount_cents or timeout_seconds",
			"`%s` has no unit, so a model may be wrong by a factor of 100 or 1,000", path)
	}
	if items := schema.Entry("items"); items.Key != nil {
		items.Name = part.Name
		r.checkSchema(t, items, path+"[]", described)
	}
	for _, property := range schema.Get("properties").Entries() {
		r.checkSchema(t, property, path+"."+property.Name, described)
	}
}

// missingBound says what a schema lacks. An id needs no bound, as a wrong one only finds nothing.
func missingBound(schema *yamldoc.Node, name []string, readOnly bool) string {
	least, most := hasAny(schema, "minimum", "exclusiveMinimum"), hasAny(schema, "maximum", "exclusiveMaximum")
	switch {
	case schema.Get("type") == nil:
		return "a `type` or an `enum`"
	case hasType(schema, "array") && !hasAny(schema, "items", "prefixItems"):
		return "`items` and `maxItems`"
	case hasType(schema, "array") && !hasAny(schema, "maxItems"):
		return "`maxItems`"
	case len(name) > 0 && idWords[name[len(name)-1]]:
		return ""
	case isFreeText(schema) && !hasAny(schema, "maxLength"):
		return "a `maxLength`, a `pattern`, a `format` or an `enum`"
	case isNumber(schema) && !least && !most:
		return "a `minimum` and a `maximum`"
	case isNumber(schema) && !readOnly && !least:
		return "a `minimum`"
	case isNumber(schema) && !readOnly && !most:
		return "a `maximum`"
	default:
		return ""
	}
}

var (
	idWords  = setOf("id ids uuid number numbers")
	measures = setOf(`amount price cost total subtotal fee balance budget discount salary duration timeout delay interval ttl period
		timestamp size weight distance radius length height width temperature speed`)
	units = setOf(`cent cents dollar dollars euro euros pence pounds yen usd eur gbp jpy chf currency unit units percent percentage pct bps
		ms millis millisecond milliseconds sec secs second seconds mins minute minutes hour hours day days week weeks month months year years
		unix epoch byte bytes kb kib mb mib gb gib g gram grams kg kilograms lb lbs oz mm cm m km meters metres kilometers kilometres
		miles inches feet px pixels points degrees celsius fahrenheit characters lines words tokens items rows results page batch many number count`)
)

func givesUnit(text string) bool {
	isSign := func(r rune) bool { return r == '%' || r == '°' || unicode.Is(unicode.Sc, r) }
	return units.hasAny(wordsOf(text)) || strings.ContainsFunc(text, isSign) || !isEnglish(text)
}

func hasAny(schema *yamldoc.Node, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return schema.Get(keyword) != nil })
}

func hasType(schema *yamldoc.Node, name string) bool {
	return slices.ContainsFunc(slices.Collect(schema.Get("type").All()), func(n *yamldoc.Node) bool { return n.RawText() == name })
}

func isNumber(schema *yamldoc.Node) bool {
	return hasType(schema, "integer") || hasType(schema, "number")
}

func isFreeText(schema *yamldoc.Node) bool {
	return hasType(schema, "string") && !hasAny(schema, "enum", "const", "pattern", "format")
}
