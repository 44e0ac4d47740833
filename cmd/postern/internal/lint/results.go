package lint

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/http/httpspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// checkResult looks at the steps whose replies reach the model.
func (r *Report) checkResult(t *catalog.Tool) {
	r.checkReply(t, t, t.Written.Keys.Get("returns"))
	if t.Preview != nil {
		r.checkReply(t, t.Preview, t.Written.Keys.Get("preview"))
	}
}

// checkReply takes a tool or its preview, with the keys that shape what that returns.
func (r *Report) checkReply(t, part *catalog.Tool, shaping *yamldoc.Node) {
	step, returns := sourceOf(part), part.Returns
	if step == nil || returns.Kind.IsText() {
		return
	}
	if returns.Kind == catalog.Auto {
		shaping = nil // It takes no `fields`, and is most often a default.
	}
	// An `at` that builds an object has chosen its fields.
	shaped := returns.Fields != nil || strings.Contains(shaping.Get("at").RawText(), "{")
	query, isSQL := step.Request.(*sqlspec.Request)
	if !isSQL {
		if hasBody(step) && !shaped {
			r.warn(t.Written, rule.UnshapedReply, cmp.Or(shaping, t.Written.Key), "list what the job needs under `fields`, in `returns` or the `preview`",
				"%s passes on all that the backend sends, which costs tokens and shows any field that is added later", t.Name)
		}
		return
	}
	sql, traits := inspect(step)
	if traits.Star >= 0 && !shaped {
		r.warn(t.Written, rule.SelectStar, sql.At(traits.Star), "name the columns that the job needs",
			"* shows the model every column, and any that is added later")
	}
	if traits.Unordered && returns.Kind == catalog.List && !query.Statement.Changes() {
		r.warn(t.Written, rule.UnorderedList, sql, "add an ORDER BY that ends in a unique column, or `kind: one` if there is one row",
			"this list has no order, so its first page is arbitrary and later ones may skip or repeat rows")
	}
}

func hasBody(step *catalog.Step) bool {
	if request, isHTTP := step.Request.(*httpspec.Request); isHTTP {
		return request.Method != http.MethodDelete && request.Method != http.MethodHead
	}
	return step.Request != nil && step.Credential.Service.Backend.Remote
}

// sourceOf returns the request whose reply is the result, or nil if it is made of none.
func sourceOf(t *catalog.Tool) *catalog.Step {
	for _, step := range slices.Backward(t.Steps) {
		if step.Credential != nil && (t.Returns.At == nil || picks(t.Returns.At, "last") || picks(t.Returns.At, step.ID)) {
			return step
		}
	}
	return nil
}

// picks reports whether an expression takes whole rows of a step, or any part of its body.
func picks(at *expr.Expr, id string) bool {
	return slices.ContainsFunc(at.Uses(), func(path expr.Path) bool {
		return len(path) >= 3 && path[0] == "steps" && path[1] == id &&
			(path[2] == "body" || (len(path) == 3 && (path[2] == "row" || path[2] == "rows")))
	})
}

func inspect(step *catalog.Step) (*yamldoc.Node, sqltext.Traits) {
	sql := step.Written().Get("sql")
	return sql, sqltext.Inspect(sqltext.Dialect(step.Credential.Service.Type), sql.RawText(), step.Guards)
}
