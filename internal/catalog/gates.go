package catalog

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/tool"
)

// Gates say whether one call of a tool may run. A nil field is a gate that the tool does not have.
type Gates struct {
	Requires  *Prerequisite
	Allow     []Rule
	RateLimit *RateLimit

	// These are for write tools.

	// Preview is a tool of one step that shows what the write would act on.
	Preview *Tool
	// SensitivePreview is that tool's, for the stages of a task that no longer have it.
	SensitivePreview Sensitive
	// Confirm has the model confirm each call, or with AskUser the person at the client.
	Confirm, AskUser bool
	Budgets          []Budget
	Approval         *Approval
}

// ConfirmationLife is how long the answer to a call that needs `confirm` is good.
const ConfirmationLife = 15 * time.Minute

// Rule is one entry of `allow`.
type Rule struct {
	If *expr.Expr
	// Else may be nil.
	Else *expr.Template
	Code tool.Code
}

// UsesPreview reports whether the rule has to wait for the preview.
func (r Rule) UsesPreview() bool { return Uses(r.If.Uses()).Touch("preview") }

// UsesOnlyCaller reports whether the rule can be decided before any call.
func (r Rule) UsesOnlyCaller() bool {
	return !slices.ContainsFunc(r.If.Uses(), func(p expr.Path) bool { return p[0] != "caller" })
}

// RateLimit is a tool's own.
type RateLimit struct {
	Calls int
	Per   time.Duration
	// By gives the value that calls are counted under, across callers. Nil means the caller.
	By *expr.Expr
}

// Approval asks a person before a write runs.
type Approval struct {
	// When is nil for always.
	When *expr.Expr
	// By may be nil only if Self is set.
	By *expr.Expr
	// Self asks the caller, and nobody else.
	Self bool
	// Count is how many different people must approve.
	Count   int
	Summary *expr.Template
	Expires time.Duration
}

// loadGates takes what is known of a call before anything runs, and returns that with the preview.
func (l *loader) loadGates(t *Tool, n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) *expr.Scope {
	t.RateLimit = loadRateLimit(n.Get("rate_limit"), scope)
	if preview := n.Get("preview"); preview != nil {
		scope = l.loadPreview(t, n, declared, scope)
	}
	for _, rule := range n.Get("allow").Items() {
		t.Allow = append(t.Allow, loadRule(rule, scope))
	}
	if allow := n.Get("allow"); allow != nil && allow.IsEmpty() {
		allow.Errorf("there is no rule here, so this would allow every call; add one, or remove `allow`")
	}
	t.Confirm, t.AskUser = loadConfirm(n.Get("confirm"))
	t.Budgets = l.loadBudgets(t, n.Get("budget"), declared, scope)
	t.Approval = loadApproval(n.Get("approval"), scope)
	return scope
}

func loadRule(n *yamldoc.Node, scope *expr.Scope) Rule {
	n = n.Only("if", "else", "code")
	rule := Rule{
		If:   config.Compiled(n.Need("if", "say when the call may run"), scope.Condition),
		Else: config.Compiled(n.Get("else"), scope.Template),
		Code: yamldoc.OneOf(n.Get("code"), tool.Forbidden, authorCodes...),
	}
	if rule.Code != tool.Forbidden {
		n.Need("else", "tell the model what is wrong and what to do next")
	}
	if rule.If != nil && !rule.UsesPreview() {
		refuseSameCall(n.Get("code"), rule.Code, "rule reads no preview")
	}
	return rule
}

func (l *loader) loadPreview(t *Tool, toolKeys *yamldoc.Node, declared []args.Declared, scope *expr.Scope) *expr.Scope {
	shaping := []string{"kind", "at", "fields", "sensitive", "total"}
	n := toolKeys.Get("preview").Only(slices.Concat(actionKeys, shaping, []string{"service", "credential", "bind", "safe", "if_none", "succeeded_if"})...)
	step := n.Without(func(e yamldoc.Entry) bool { return slices.Contains(shaping, e.Name) })
	// The tool's binds may use these two, as long as the preview names no such bind.
	withBinds := scope.With("preview", expr.Any).With("operation", operationType)
	preview, withReply := l.loadLookUp(t, toolKeys, step, declared, withBinds, nil)
	preview.Returns = Returns{
		Kind:   yamldoc.OneOf(n.Get("kind"), One, One, List),
		At:     config.Compiled(n.Get("at"), withReply.Expr),
		Fields: loadFields(n.Get("fields"), withReply),
		Total:  config.Compiled(n.Get("total"), withReply.Expr),
	}
	t.SensitivePreview = loadSensitive(n.Get("sensitive"), preview.Returns)
	preview.Returns.Sensitive = t.SensitivePreview
	preview.traceUses()
	if preview.Uses.Touch("preview") || preview.Uses.Touch("operation") {
		n.Errorf("the preview comes before `preview` and `operation` exist; use only args, caller and proof")
	}
	t.Preview = preview
	return scope.With("preview", previewType(preview.Returns))
}

func previewType(r Returns) expr.Type {
	switch {
	case r.Kind == List:
		return expr.Record(expr.Fields{"total": expr.Int, "items": expr.Any})
	case r.Fields == nil:
		return expr.Any
	}
	fields := expr.Fields{}
	for _, field := range r.Fields {
		fields[field.Name] = expr.Any
	}
	return expr.Record(fields)
}

func loadConfirm(n *yamldoc.Node) (confirm, askUser bool) {
	// YAML has True and TRUE too.
	if !slices.Contains([]string{"true", "false"}, strings.ToLower(n.RawText())) {
		askUser = yamldoc.OneOf(n, "", "true", "false", "user") == "user"
		return askUser, askUser
	}
	return n.Bool(false), false
}

func loadRateLimit(n *yamldoc.Node, scope *expr.Scope) *RateLimit {
	if n == nil {
		return nil
	}
	n = n.Only("calls", "per", "by")
	limit := &RateLimit{
		Calls: n.Need("calls", "say how many calls may come").Int(1, 1, math.MaxInt32),
		Per:   n.Need("per", "give the period, such as 1h").Duration(time.Hour, time.Millisecond, config.Year),
	}
	switch by := n.Get("by"); by.Text() {
	case "", "caller":
	case "all":
		limit.By, _ = scope.Expr(`""`) // A constant always compiles.
	default:
		limit.By = config.Compiled(by, scope.Expr)
	}
	return limit
}

func loadApproval(n *yamldoc.Node, scope *expr.Scope) *Approval {
	if n == nil {
		return nil
	}
	n = n.Only("when", "by", "self", "count", "summary", "expires")
	a := &Approval{
		When:    config.Compiled(n.Get("when"), scope.Condition),
		By:      config.Compiled(n.Get("by"), scope.With("approver", expr.Caller).Condition),
		Self:    n.Get("self").Bool(false),
		Count:   n.Get("count").Int(1, 1, 10),
		Summary: config.Compiled(n.Get("summary"), scope.Template),
		Expires: n.Get("expires").Duration(24*time.Hour, time.Second, 30*24*time.Hour),
	}
	if !a.Self {
		n.Need("by", `say who may approve, such as '"finance" in approver.groups', or write `+"`self: true`")
	} else if a.Count > 1 {
		n.Get("count").Errorf("`self` asks one person alone; remove `count`, or write `by` in the place of `self`")
	}
	return a
}
