package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
)

// failureRules is the `errors` of a write whose successful reply has a place to report a failure. It is nil for any other.
func (r *request) failureRules(reply reply) value.Value {
	var signs []string
	for _, property := range r.doc.outline(reply.schema).properties {
		at, kind := selecting(replyBody, property.Name), r.doc.outline(property.Value).kind()
		switch isError := slices.Contains(catalog.ErrorMembers, property.Name); {
		case kind == "boolean" && slices.Contains(catalog.SuccessFlags, property.Name):
			signs = append(signs, at+" == false")
		case kind == "boolean" && isError:
			signs = append(signs, at+" == true")
		case isError && slices.Contains([]string{"array", "object", "string"}, kind):
			signs = append(signs, fmt.Sprintf("size(%s) > 0", at))
		}
	}
	if signs == nil || r.reads() {
		return nil
	}
	r.draft.Notef("a 2xx may report a failure, which leaves the write unknown; add `effect: none` to `errors` if the API then changes nothing")
	condition := strings.Join(signs, " || ")
	if len(signs) > 1 {
		condition = "(" + condition + ")"
	}
	return value.List{mapping("if", value.String("steps.last.status < 300 && "+condition)).
		With("message", value.String("The service answered that the request failed. Tell the user."))}
}
