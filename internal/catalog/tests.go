package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqlspec"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Test is one of a catalog's own tests: some calls by one caller, in order.
type Test struct {
	Name  string
	Place string
	// As has only a Subject, an Email, Groups and Claims, and each may be empty.
	As    tool.Caller
	Calls []*TestCall
	// StandIns names the tools that have `replies` in some call. Throughout the
	// test, they reach no HTTP or MCP backend.
	StandIns []string
	// Writes is set if a call could change a real backend.
	Writes bool
	// Sandbox, beside Writes, names the credential if its one transaction can hold all the changes, and all that reads them.
	Sandbox string
	// Pretends is set if `replies` answer a change. Its record must not stay, or a server might go on from it.
	Pretends bool
}

// TestCall is one call, and what must come of it.
type TestCall struct {
	ID    string
	Place string
	Tool  string
	// Args reads `calls`, and is nil if there are none.
	Args expr.Tree
	// User is the answer to the question that the call must ask. If it is empty, the call must ask none.
	User tool.Answer
	// Error is the code that the call must fail with. If it is empty, the call must succeed.
	Error   tool.Code
	Expect  []Expectation
	Replies []Reply
}

// Expectation is a condition over `calls`, and over `result` or `error`.
type Expectation struct {
	*expr.Expr
	Place string
}

var (
	everyCode = slices.Concat(authorCodes, []tool.Code{
		tool.KeyConflict, tool.DuplicateSuspected, tool.InProgress, tool.DependencyFailed, tool.OutcomeUnknown, tool.PartlyDone, tool.Undone,
		tool.OverBudget, tool.PrerequisiteRequired, tool.ConfirmationRequired, tool.Declined, tool.ApprovalRequired, tool.ApprovalDenied,
		tool.ConnectionRequired,
	})
	errorType = expr.Record(expr.Fields{
		"code": expr.String, "message": expr.String, "retry": expr.String, "reference": expr.String, "operation_id": expr.String, "details": expr.Any,
	})
)

func (l *loader) loadTests(items []*yamldoc.Node) {
	tools := map[string]*Tool{}
	for _, t := range l.catalog.Tools() {
		tools[t.Name] = t
	}
	if len(tools) == 0 && len(l.problems) > 0 {
		return // Every call would be one more fault.
	}
	first := map[string]*yamldoc.Node{}
	for _, n := range items {
		n = n.Only("name", "as", "calls")
		test := l.loadTest(n, tools)
		if earlier := first[test.Name]; earlier != nil && test.Name != "" {
			n.Get("name").Errorf("the test at %s has this name too; rename one of them", earlier.Place())
		}
		first[test.Name] = n
		l.catalog.Tests = append(l.catalog.Tests, test)
	}
}

func (l *loader) loadTest(n *yamldoc.Node, tools map[string]*Tool) *Test {
	as := n.Get("as").Only("subject", "email", "groups", "claims")
	test := &Test{
		Name:  strings.TrimSpace(n.Need("name", "say what the test shows").Text()),
		Place: n.Place(),
		As:    tool.Caller{Subject: as.Get("subject").Text(), Email: as.Get("email").Text(), Groups: as.Get("groups").Texts()},
	}
	for _, claim := range as.Get("claims").Entries() {
		if oidc.IsCoreClaim(claim.Name) {
			claim.Key.Errorf("the token has its own `%s`; say who calls with `subject`, `email` and `groups`, beside `claims`", claim.Name)
		}
	}
	if claims := as.Get("claims"); len(claims.Entries()) > 0 {
		test.As.Claims = value.JSON(claims.Value())
	}
	calls := n.Need("calls", "list the calls to make")
	if calls != nil && calls.IsEmpty() {
		calls.Errorf("a test without a call shows nothing; add one")
	}
	earlier := expr.Fields{}
	for _, item := range calls.Items() {
		item = item.Only("id", "tool", "args", "user", "expect", "error", "replies")
		call := loadTestCall(item, earlier)
		called := l.findTestedTool(item.Get("tool"), tools)
		if replies := item.Get("replies"); replies != nil && called != nil {
			call.Replies = loadReplies(replies, called)
			test.StandIns = append(test.StandIns, call.Tool)
		}
		test.Calls = append(test.Calls, call)
	}
	test.findWrites(n, tools)
	test.findSandbox(tools)
	return test
}

// loadTestCall adds the call's id to the earlier ones.
func loadTestCall(n *yamldoc.Node, earlier expr.Fields) *TestCall {
	scope := expr.NewScope(expr.Fields{"calls": expr.Record(earlier)})
	call := &TestCall{
		ID:    n.Get("id").Text(),
		Place: n.Place(),
		Tool:  n.Need("tool", "give the tool's full name").Text(),
		Args:  spec.TemplatedMap(n.Get("args"), scope),
		User:  yamldoc.OneOf(n.Get("user"), "", tool.Accept, tool.Decline, tool.Cancel),
		Error: yamldoc.OneOf(n.Get("error"), "", everyCode...),
	}
	if n.Get("error") == nil {
		scope = scope.With("result", expr.Any)
	} else {
		scope = scope.With("error", errorType)
	}
	conditions := []*yamldoc.Node{n.Get("expect")}
	if expect := conditions[0]; expect == nil || expect.IsList() {
		conditions = expect.Items()
	}
	for _, condition := range conditions {
		call.Expect = append(call.Expect, Expectation{config.Compiled(condition, scope.Condition), condition.Place()})
	}
	switch _, taken := earlier[call.ID]; {
	case call.ID == "":
	case taken:
		n.Get("id").Errorf("an earlier call has the id `%s`; choose another", call.ID)
	case !identifier.MatchString(call.ID):
		n.Get("id").Errorf("%q cannot follow `calls.`; use letters, digits and _", call.ID)
	default:
		earlier[call.ID] = expr.Any
	}
	return call
}

// findTestedTool is nil for the write server's own tool too, which has no declaration.
func (l *loader) findTestedTool(n *yamldoc.Node, tools map[string]*Tool) *Tool {
	name := n.Text()
	ofUnusable := slices.ContainsFunc(l.unusable, func(service string) bool { return strings.HasPrefix(name, service+"_") })
	if tools[name] == nil && name != "" && !ofUnusable && !slices.Contains(l.catalog.OwnTools(), name) {
		n.Errorf("there is no tool `%s`; %s", name, yamldoc.Instead(name, slices.Sorted(maps.Keys(tools))))
	}
	return tools[name]
}

// findWrites also keeps a write that never happened out of the chain that real ones are recorded in.
func (test *Test) findWrites(n *yamldoc.Node, tools map[string]*Tool) {
	var changing, pretending string
	for _, call := range test.Calls {
		t := tools[call.Tool]
		if t == nil || t.ReadOnly {
			continue
		}
		isReal, isPretended := t.Effect == nil, false
		for _, step := range t.AllSteps() {
			if step.Effect != nil {
				isAnswered := step.Effect.Service.Backend.Remote && slices.Contains(test.StandIns, t.Name)
				isReal, isPretended = isReal || !isAnswered, isPretended || isAnswered
			}
		}
		if isPretended {
			pretending = t.Name
		} else if t.Effect != nil {
			changing = t.Name
		}
		test.Writes, test.Pretends = test.Writes || isReal, test.Pretends || isPretended
	}
	if changing != "" && pretending != "" {
		n.Errorf("%s really writes and %s has `replies`, so they cannot share an audit chain; make them two tests", changing, pretending)
	}
}

func (test *Test) findSandbox(tools map[string]*Tool) {
	var changed *Credential
	for _, call := range test.Calls {
		t := tools[call.Tool]
		if t == nil {
			continue
		}
		// The preview comes before the steps.
		steps := t.AllSteps()
		if t.Preview != nil {
			steps = slices.Concat(t.Preview.Steps, slices.DeleteFunc(slices.Clone(steps), func(s *Step) bool { return slices.Contains(t.Preview.Steps, s) }))
		}
		for _, step := range steps {
			request, isSQL := step.Request.(*sqlspec.Request)
			switch {
			case step.Go != nil:
				return
			case !isSQL && step.Effect != nil && !slices.Contains(test.StandIns, t.Name):
				return
			case !isSQL:
			case changed != nil && (step.Credential != changed || t.ReadOnly):
				return // Another connection would not see the changes.
			case request.Statement.MayCommit():
				return
			case step.Effect != nil:
				changed = step.Credential
			}
		}
	}
	if changed != nil {
		test.Sandbox = changed.String()
	}
}
