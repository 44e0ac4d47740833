package openapi

import (
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/value"
)

// impliedHeaders follow from other parts of a document, so OpenAPI ignores parameters of their names.
var impliedHeaders = wordSet("accept contenttype authorization")

func (r *request) sendHeader(p parameter) error {
	name, schema := folded(p.name), r.doc.outline(p.schema)
	constant := schema.onlyValue()
	if constant == nil && strings.HasSuffix(name, "version") {
		// The tool's arguments and result are those of this version.
		if constant = schema.keys.Get("default"); constant != nil {
			r.draft.Remark(p.name + " is always sent with its default, since that is the version that the document describes")
		}
	} else if !p.required {
		constant = nil
	}
	switch {
	case impliedHeaders[name]:
		r.draft.Remark("the parameter " + p.name + " is left out: the body, the reply or the credential decides that header")
	case !httpspec.IsHeaderName(p.name) && p.required:
		return fmt.Errorf("it needs the header %q, which HTTP cannot carry", p.name)
	case !httpspec.IsHeaderName(p.name) || httpspec.IsFramingHeader(p.name):
		r.draft.Notef("the header %s is left out: a tool cannot set it", p.name)
	case strings.HasSuffix(name, "idempotencykey") && !r.reads():
		r.headers.set(p.name, "operation.id")
		r.draft.Notef("it sends its operation id as %s; if every write of this API honours that, set the service's `idempotency`", p.name)
	case constant != nil && schema.kind() != "array" && schema.kind() != "object":
		r.headers.fix(p.name, value.Text(constant))
	default:
		if argument, declared := r.declare(p); declared {
			r.headers.set(p.name, r.spelled(p, argument))
		}
	}
	return nil
}

// cookieText keeps a value from ending its cookie and starting another (RFC 6265 §4.1.1).
var cookieText = value.Object{{Name: "pattern", Value: value.String(`^[!#-+\--:<-\[\]-~]*$`)}}

// sendCookies sends only those that the operation cannot do without.
func (r *request) sendCookies() {
	var pairs []string
	for _, p := range r.parameters {
		switch {
		case p.in != "cookie" || r.isLogin(p):
		case !p.required:
			r.draft.Notef("the cookie %s is left out: it is optional, and a tool keeps no cookies", p.name)
		case !httpspec.IsHeaderName(p.name) || !r.doc.outline(p.schema).isScalar() || r.login.is("header", "Cookie"):
			r.draft.Notef("the cookie %s is left out: give it in a Cookie header or credential", p.name)
		default:
			p.schema = mapping("allOf", value.List{p.schema, cookieText})
			argument, _ := r.declare(p)
			pairs = append(pairs, importer.Literal(p.name+"=")+string(argument.Template()))
		}
	}
	if pairs != nil {
		r.headers.named = append(r.headers.named, field{name: "Cookie", template: strings.Join(pairs, "; ")})
	}
}
