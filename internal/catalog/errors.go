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
	// YieldsToIfNone is set for a service's default words for a 404, since a step's own say more.
	YieldsToIfNone bool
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

// refuseSameCall is for a condition that comes out the same each time, so that a model would try for ever.
func refuseSameCall(at *yamldoc.Node, code tool.Code, why string) {
	if code.Retry() == tool.SameCall {
		at.Errorf("%s tells the model to send the same call again, and this %s, so that could never work; choose a code such as invalid_arguments or rejected", code, why)
	}
}

// checkCodes refuses a check that tells the model to retry, though a retry could not change what it reads.
// A task that goes on keeps its preview and its earlier replies. The tool's stages must be known.
func (t *Tool) checkCodes() {
	stages := t.Stages
	if stages == nil {
		stages = []*Tool{t}
	}
	for i, stage := range stages {
		why, anew := "check reads no reply and no preview", Uses{{"preview"}}
		if i > 0 {
			why, anew = "check reads no reply that is fetched again when the task goes on", nil
		}
		for _, step := range stage.Steps {
			read := Uses(slices.Concat(step.When.Uses(), step.FailIf.Uses()))
			if step.FailIf == nil {
				anew = append(anew, expr.Path{"steps", "last"}, expr.Path{"steps", step.ID})
			} else if !slices.ContainsFunc(anew, func(p expr.Path) bool { return read.Touch(p...) }) {
				refuseSameCall(step.declared.Get("code"), step.Code, why)
			}
		}
	}
}

var sqlState = regexp.MustCompile(`^([0-9A-Z]{2}|[0-9A-Z]{5})$`)

func loadErrorRules(n *yamldoc.Node, byDefault bool, scope *expr.Scope) []ErrorRule {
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
		rule.YieldsToIfNone = byDefault && rule.Code == tool.NotFound && rule.Statuses != nil && rule.If == nil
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
