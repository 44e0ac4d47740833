package catalog

import (
	"regexp"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/http/status"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/tool"
)

// ErrorRule turns a backend's reply into the author's own error. It matches
// when each of its conditions that is set does.
type ErrorRule struct {
	// Statuses holds HTTP statuses.
	Statuses   []int
	SQLState   string
	Constraint string
	If         *expr.Expr

	Code    tool.Code
	Message *expr.Template
	// NoEffect is the author's word that such a reply to a write changed nothing.
	NoEffect bool
}

// mayMatchSuccess reports whether the rule has to see the whole of a reply
// that is a success by its status.
func (r ErrorRule) mayMatchSuccess() bool {
	return r.SQLState == "" && r.Constraint == "" && (r.Statuses == nil || slices.ContainsFunc(r.Statuses, status.Succeeded))
}

// authorCodes leaves out the codes that speak of the gateway's own state.
var authorCodes = []tool.Code{
	tool.InvalidArguments, tool.NotFound, tool.Rejected, tool.Forbidden, tool.RateLimited,
	tool.Unavailable, tool.Timeout, tool.TooLarge, tool.Internal, tool.Busy, tool.Stale,
}

var sqlState = regexp.MustCompile(`^([0-9A-Z]{2}|[0-9A-Z]{5})$`)

func loadErrorRules(n *yamldoc.Node, scope *expr.Scope) []ErrorRule {
	var rules []ErrorRule
	for _, item := range n.Items() {
		item = item.Only("status", "sqlstate", "constraint", "if", "code", "message", "effect")
		rule := ErrorRule{
			Statuses:   loadStatuses(item.Get("status")),
			NoEffect:   yamldoc.OneOf(item.Get("effect"), "", "none") == "none",
			SQLState:   item.Get("sqlstate").Text(),
			Constraint: item.Get("constraint").Text(),
			If:         config.Compiled(item.Get("if"), scope.Condition),
			Code:       yamldoc.OneOf(item.Get("code"), tool.Rejected, authorCodes...),
			Message:    config.Compiled(item.Need("message", "tell the model what went wrong and what to do next"), scope.Template),
		}
		if rule.SQLState != "" && !sqlState.MatchString(rule.SQLState) {
			item.Get("sqlstate").Errorf(`%q is not a SQLSTATE; write a code such as "23505", or a class such as "23"`, rule.SQLState)
		}
		if item.IsMapping() && item.Get("sqlstate") == nil && item.Get("constraint") == nil && item.Get("if") == nil && item.Get("status") == nil {
			item.Errorf("this entry matches nothing; give it a `status`, a `constraint`, a `sqlstate` or an `if`")
		}
		rules = append(rules, rule)
	}
	return rules
}

// loadStatuses reads one status or a list.
func loadStatuses(n *yamldoc.Node) []int {
	if n == nil {
		return nil
	}
	items := []*yamldoc.Node{n}
	if n.IsList() && !n.IsEmpty() {
		items = n.Items()
	}
	var statuses []int
	for _, item := range items {
		statuses = append(statuses, item.Int(0, 200, 599))
	}
	return statuses
}
