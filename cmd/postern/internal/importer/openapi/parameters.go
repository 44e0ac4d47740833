package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// send puts a parameter in the query or the headers. The other places have their own turns.
func (r *request) send(p parameter) error {
	if p.in != "formData" {
		r.noteSpelling(p)
	}
	switch {
	case p.in != "cookie" && r.isLogin(p):
	case p.name == "":
		r.draft.Notef("a parameter with no name is left out")
	case p.in == "query":
		r.sendField(p, &r.query)
	case p.in == "header":
		return r.sendHeader(p)
	case !slices.Contains([]string{"path", "cookie", "body", "formData"}, p.in):
		r.draft.Notef("%s is left out: the document does not say where it goes", p.name)
	}
	return nil
}

func (r *request) declare(p parameter) (importer.Argument, bool) {
	return r.draft.Add(importer.Param{
		Name: p.name, In: p.in, Schema: r.asInput(p.schema), Resolve: r.doc.resolveInput, Description: p.description,
		Required: p.required, SendsDefault: r.reads(),
	})
}

// sendField puts a parameter in a query or a form.
func (r *request) sendField(p parameter, to *fields) {
	schema := r.doc.outline(p.schema)
	spreads := p.explode && p.style != "deepObject" && !p.asJSON && schema.kind() == "object"
	if spreads && r.sendProperties(p, to) {
		return
	}
	argument, declared := r.declare(p)
	switch {
	case !declared:
	case spreads:
		r.draft.Notef("%s lets a caller send parameters of any name; list those that it needs", argument.Name)
		to.spread = append(to.spread, argument.Expr())
	case p.style == "deepObject" && schema.kind() == "array" && r.doc.outline(schema.keys.Get("items")).isScalar():
		to.set(strings.TrimSuffix(p.name, "[]")+"[]", argument.Expr())
	case !p.asJSON && (p.explode || p.style == "deepObject"):
		to.set(p.name, argument.Expr())
	default:
		to.set(p.name, r.spelled(p, argument))
	}
}

// sendProperties makes a field of each property of an object, if they are known.
func (r *request) sendProperties(p parameter, to *fields) bool {
	properties, known := r.properties(p.schema, p.name)
	for _, property := range properties {
		property.Required = property.Required && p.required
		if argument, declared := r.draft.Add(property); declared {
			to.set(property.Name, argument.Expr())
		}
	}
	return known
}

// properties takes an object apart, where separate arguments can say all that it does.
func (r *request) properties(schema value.Value, in string) ([]importer.Param, bool) {
	properties, known := importer.Properties(r.asInput(schema), in, r.doc.resolveInput)
	if !known || len(properties) == 0 || len(properties) > mostProperties ||
		slices.ContainsFunc(properties, func(p importer.Param) bool { return looksLikeTemplate(p.Name) }) {
		return nil, false
	}
	if importer.TakesOthers(schema, r.doc.resolve) {
		r.draft.Notef("%s may have other properties than those that the document names, and only those are offered", in)
	}
	return properties, true
}

// reserveNames keeps each name that is fit for an argument from the parameters that need another.
func (r *request) reserveNames() {
	for _, p := range r.parameters {
		r.draft.Reserve(importer.Param{Name: p.name})
		if p.in == "query" && p.explode {
			r.reserveProperties(p.schema)
		}
	}
	if r.body != nil {
		r.reserveProperties(r.body.whole.schema)
	}
}

func (r *request) reserveProperties(schema value.Value) {
	for _, name := range names(r.doc.outline(schema).properties) {
		r.draft.Reserve(importer.Param{Name: name})
	}
}

var knownStyles = wordSet("simple form cookie label matrix deepObject spaceDelimited pipeDelimited tabDelimited")

func (r *request) noteSpelling(p parameter) {
	switch {
	case p.style != "" && !knownStyles[p.style]:
		r.draft.Notef("%s has the style %s, which is unknown; a list is sent with commas", p.name, p.style)
	case p.mediaType != "" && !p.asJSON && !r.doc.outline(p.schema).isScalar():
		r.draft.Notef("%s is not sent as %s, but as a plain parameter", p.name, p.mediaType)
	}
}

func (r *request) noteRepeatedFields(f *fields) {
	seen := map[string]bool{}
	for _, one := range f.named {
		if seen[one.name] {
			r.draft.Notef("two values go by the name %s, and only the first is sent", one.name)
		}
		seen[one.name] = true
	}
}

var delimiters = map[string]string{"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}

// spelled is the expression for a parameter as one text.
func (r *request) spelled(p parameter, argument importer.Argument) string {
	expression, schema := argument.Expr(), r.doc.outline(p.schema)
	between := cmp.Or(delimiters[p.style], ",")
	switch {
	case p.asJSON && p.required:
		return fmt.Sprintf("json.encode(%s)", expression)
	case p.asJSON:
		return fmt.Sprintf("has(%[1]s) ? dyn(json.encode(%[1]s)) : null", expression)
	case schema.isScalar():
		return expression
	case p.explode && p.style == "label":
		between = "."
	case p.explode && p.style == "matrix" && schema.kind() == "object":
		between = ";"
	case p.explode && p.style == "matrix":
		between = ";" + p.name + "="
	}
	if p.explode && schema.kind() == "object" {
		return fmt.Sprintf(`delimited(%s, %s, "=")`, expression, strconv.Quote(between))
	}
	return fmt.Sprintf("delimited(%s, %s)", expression, strconv.Quote(between))
}
