package http

import (
	"net/url"
	"strings"

	"github.com/postern-mcp/postern/internal/value"
)

// mostFields bounds the relations of a header, and the parameters of each.
const mostFields = 64

// parseLinks reads a Link header (RFC 8288) into the url and the query of each
// relation. The first link of a relation wins, and a malformed one is skipped.
func parseLinks(header string) value.Object {
	links := value.Object{}
	for rest := header; rest != ""; {
		var target, relations string
		target, relations, rest = cutLink(rest)
		var link value.Object
		for relation := range strings.FieldsSeq(strings.ToLower(relations)) {
			if len(links) == mostFields {
				return links
			}
			if links.Get(relation) != nil {
				continue
			}
			if link == nil {
				link = value.Object{{Name: "url", Value: value.String(target)}, {Name: "query", Value: queryOf(target)}}
			}
			links = append(links, value.Field{Name: relation, Value: link})
		}
	}
	return links
}

// cutLink takes `<target>; name=value; …` and its comma from the front of text.
func cutLink(text string) (target, relations, rest string) {
	text, opened := strings.CutPrefix(strings.TrimLeft(text, " \t"), "<")
	if opened {
		// A target may hold commas and semicolons.
		target, text, _ = strings.Cut(text, ">")
	}
	parameters, rest := cutOutsideQuotes(text, ',')
	if !opened {
		return "", "", rest
	}
	return strings.TrimSpace(target), relationsIn(parameters), rest
}

// relationsIn returns the first rel. A link with an anchor is about another
// resource, so it has none here (RFC 8288 §3.2).
func relationsIn(parameters string) string {
	var relations string
	for parameters != "" {
		var parameter string
		parameter, parameters = cutOutsideQuotes(parameters, ';')
		name, text, _ := strings.Cut(parameter, "=")
		text = strings.ReplaceAll(strings.Trim(text, " \t\"'"), `\`, "")
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case name == "anchor" && text != "":
			return ""
		case name == "rel" && relations == "":
			relations = text
		}
	}
	return relations
}

func cutOutsideQuotes(text string, separator byte) (before, after string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c == separator:
			return text[:i], text[i+1:]
		}
	}
	return text, ""
}

// queryOf gives each parameter's first value. Unlike url.ParseQuery it keeps one
// with a semicolon or a stray %, since a lost token would end a list early.
func queryOf(target string) value.Object {
	target, _, _ = strings.Cut(target, "#")
	_, raw, _ := strings.Cut(target, "?")
	query := value.Object{}
	for pair := range strings.SplitSeq(raw, "&") {
		name, text, _ := strings.Cut(pair, "=")
		if name = unescape(name); name != "" && len(query) < mostFields && query.Get(name) == nil {
			query = append(query, value.Field{Name: name, Value: value.String(unescape(text))})
		}
	}
	return query
}

func unescape(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}
