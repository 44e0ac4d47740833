package openapi

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

var variable = regexp.MustCompile(`\{[^{}]+\}`)

// placeholder matches how routers write a variable: :id, *rest, <int:id>, [id], {{id}}, {id:[0-9]+} and {name=shelves/*}.
var placeholder = regexp.MustCompile(`[:*]([A-Za-z_]\w*)|<(?:\w+:)?([\w-]+)>|\[([\w-]+)\]|\{\{([\w.-]+)\}\}|\{([\w.-]+)[:=](?:[^{}]|\{[\d,]+\})*\}|\{[^{}]+\}`)

func (r *request) isInPath(name string) bool {
	return slices.ContainsFunc(r.parameters, parameter{name: name, in: "path"}.isSameAs)
}

// braced respells each variable of the path as OpenAPI does. A colon inside a segment is mostly
// just that, as in /{id}:cancel, so there it takes a parameter of that name.
func (r *request) braced(path string) string {
	var respelled strings.Builder
	end := 0
	for _, at := range placeholder.FindAllStringSubmatchIndex(path, mostParameters) {
		written := path[at[0]:at[1]]
		name := string(placeholder.ExpandString(nil, "$1$2$3$4$5", path, at))
		// A name may go on past a dash.
		for _, p := range r.parameters {
			if p.in == "path" && written == ":"+name && len(p.name) > len(name) && strings.HasPrefix(path[at[0]+1:], p.name) {
				name, written = p.name, ":"+p.name
			}
		}
		startsSegment := at[0] > 0 && path[at[0]-1] == '/' && written[0] != '*' && written[0] != '['
		isOwnName := written[0] == '{' && r.isInPath(written[1:len(written)-1])
		if at[0] < end || name == "" || isOwnName || (!startsSegment && written[0] != '{' && (!r.isInPath(name) || strings.Contains(path, "{"+name+"}"))) {
			continue
		}
		r.draft.Notef("%s in its path is taken for the parameter %s", written, name)
		if written[0] == '*' || (written[0] == '{' && strings.Contains(written, "=") && (strings.Contains(written, "/") || strings.Contains(written, "**"))) {
			name += "+"
		}
		respelled.WriteString(path[end:at[0]] + "{" + name + "}")
		end = at[0] + len(written)
	}
	return respelled.String() + path[end:]
}

// buildPath returns the path's template. Some documents tell two operations
// apart by a fragment, which is never sent, or by a query, which is.
func (r *request) buildPath(prefix string) (string, error) {
	path, _, _ := strings.Cut(r.path, "#")
	path, query, _ := strings.Cut(r.braced(path), "?")
	r.fixQuery(query)
	path = prefix + "/" + strings.TrimPrefix(path, "/")

	var template strings.Builder
	spellings, end := map[string]string{}, 0
	for _, at := range variable.FindAllStringIndex(path, mostParameters) {
		name := path[at[0]+1 : at[1]-1]
		if spellings[name] == "" {
			spellings[name] = r.pathValue(name)
		}
		template.WriteString(importer.Literal(path[end:at[0]]) + spellings[name])
		end = at[1]
	}
	for _, p := range r.parameters {
		isFilled := slices.ContainsFunc(slices.Collect(maps.Keys(spellings)), func(name string) bool { return name == p.name || strings.Trim(name, "+*") == p.name })
		switch {
		case p.in != "path" || isFilled:
		case strings.ContainsAny(variable.ReplaceAllString(path, ""), "$%*(<[{"):
			return "", fmt.Errorf("its path does not show where the parameter %s goes; write it as {%[1]s}", p.name)
		default:
			r.draft.Notef("%s is left out: the path has no place for it", p.name)
		}
	}
	return template.String() + importer.Literal(path[end:]), nil
}

func (r *request) pathValue(name string) string {
	// Some write {name+} or {+name} for a value that spans segments.
	bare := strings.Trim(name, "+*")
	p := parameter{name: bare, in: "path", schema: mapping("type", value.String("string"))}
	if at := slices.IndexFunc(r.parameters, func(p parameter) bool { return p.in == "path" && (p.name == name || p.name == bare) }); at >= 0 {
		p = r.parameters[at]
	} else {
		r.draft.Notef("the document does not describe {%s}, so it is any text", name)
	}
	p.required = true
	argument, _ := r.declare(p)
	expression := r.spelled(p, argument)
	if bare != name || p.spans {
		expression = "segments(" + expression + ")"
	}
	lead := ""
	switch {
	case p.style == "label":
		lead = "."
	case p.style == "matrix" && p.explode && r.doc.outline(p.schema).kind() == "object":
		lead = ";"
	case p.style == "matrix":
		lead = ";" + url.PathEscape(p.name) + "="
	}
	return importer.Literal(lead) + "${" + expression + "}"
}

// fixQuery sends the constant pairs of a query that is written into the path.
func (r *request) fixQuery(query string) {
	for _, pair := range strings.SplitN(query, "&", mostParameters) {
		parsed, _ := url.ParseQuery(pair)
		for name := range parsed {
			switch {
			case slices.ContainsFunc(r.parameters, parameter{name: name, in: "query"}.isSameAs):
			case variable.MatchString(pair):
				r.draft.Notef("%s in its path is left out: the document has no such query parameter", pair)
			default:
				r.query.fix(name, parsed.Get(name))
			}
		}
	}
}
