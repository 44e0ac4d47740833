package catalog

import (
	"regexp"
	"slices"

	"github.com/postern-mcp/postern/internal/args"
	"github.com/postern-mcp/postern/internal/expr"
	"github.com/postern-mcp/postern/internal/yamldoc"
)

// Step is one thing that a tool does: a request to a backend, or a check.
type Step struct {
	ID   string
	When *expr.Expr

	// A check has FailIf and Message, and no Credential.
	FailIf  *expr.Expr
	Message *expr.Template

	Credential *Credential
	SQL        *SQL
	IfNone     *expr.Template
	// InEffect is set on the steps that make up a write tool's one effect.
	// Every other step runs as a read.
	InEffect bool
	// Needed is set if an expression reads the step's reply, which must then be fetched whole.
	Needed bool

	declared *yamldoc.Node
}

func (s *Step) uses() Uses {
	return slices.Concat(s.When.Uses(), s.FailIf.Uses(), s.Message.Uses(), s.IfNone.Uses(), s.SQL.uses())
}

// actionKeys are the keys that send something to a backend.
var actionKeys = []string{"sql", "http", "mcp", "file"}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// stepLoader holds what the steps of one tool share.
type stepLoader struct {
	*loader
	tool       *Tool
	credential *yamldoc.Node // the tool's own
	arguments  []args.Declared
	binds      expr.Map
	replies    expr.Fields
}

// loadSteps returns the scope that sees every step.
func (l *loader) loadSteps(t *Tool, n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) *expr.Scope {
	s := &stepLoader{loader: l, tool: t, credential: n.Get("credential"), arguments: declared, replies: expr.Fields{}}
	s.binds = s.loadBinds(n.Get("bind"), scope)
	scope = scope.With("steps", expr.Record(s.replies))
	for _, node := range stepNodes(t, n) {
		step := s.loadStep(node, scope)
		t.Steps = append(t.Steps, step)
		if node.Get("fail_if") == nil {
			s.remember(step, node.Get("id"))
			scope = scope.With("steps", expr.Record(s.replies))
		}
	}
	if len(t.Steps) > 0 && len(s.replies) == 0 {
		t.declared.Errorf("no step of this tool reaches a backend; add one with `sql`")
	}
	if !t.ReadOnly {
		t.findEffect()
	}
	return scope
}

// stepNodes returns the tool's `steps`, or the one step that it is short for.
func stepNodes(t *Tool, n *yamldoc.Node) []*yamldoc.Node {
	short := n.Without(func(e yamldoc.Entry) bool {
		return e.Name != "if_none" && e.Name != "rows" && !slices.Contains(actionKeys, e.Name)
	})
	steps := n.Get("steps").Items()
	switch {
	case n.Get("steps") == nil && len(short.Entries()) > 0:
		return []*yamldoc.Node{short}
	case len(steps) == 0:
		t.declared.Errorf("this tool does nothing; give it `sql`, or a list of `steps`")
	default:
		for _, stray := range short.Entries() {
			stray.Key.Errorf("`%s` cannot stand beside `steps`; move it into a step", stray.Name)
		}
	}
	return steps
}

func (s *stepLoader) loadStep(n *yamldoc.Node, scope *expr.Scope) *Step {
	step := &Step{ID: n.Get("id").Text(), When: compiled(n.Get("when"), scope.Condition), declared: n}
	if n.Get("fail_if") != nil {
		n.Only("id", "when", "fail_if", "message")
		step.FailIf = compiled(n.Get("fail_if"), scope.Condition)
		step.Message = compiled(n.Need("message", "tell the model what is wrong and what to do next"), scope.Template)
		return step
	}
	only(n, "id when service credential bind sql rows if_none fail_if", "http mcp file safe")
	step.IfNone = compiled(n.Get("if_none"), scope.Template)
	service := s.tool.Service
	if name := n.Get("service"); name != nil {
		if service = s.findService(name); service == nil {
			return step
		}
	}
	step.Credential = s.stepCredential(n, service)
	step.SQL = s.loadSQL(n, service, scope)
	return step
}

func (s *stepLoader) stepCredential(n *yamldoc.Node, service *Service) *Credential {
	name := n.Get("credential")
	if name == nil && service == s.tool.Service {
		name = s.credential
	}
	if name == nil {
		n.Errorf("`credential` is missing; name one of those of %s", service.Name)
		return nil
	}
	return s.findCredential(service, name, s.tool)
}

// remember lets later expressions see the step's reply.
func (s *stepLoader) remember(step *Step, id *yamldoc.Node) {
	s.replies["last"] = sqlReplyType
	_, taken := s.replies[step.ID]
	switch {
	case step.ID == "":
	case taken:
		id.Errorf("the id `%s` is taken; choose another", step.ID)
	case !identifier.MatchString(step.ID):
		id.Errorf("an expression cannot spell the id %q; use letters, digits and _", step.ID)
	default:
		s.replies[step.ID] = sqlReplyType
	}
}

// findEffect settles which steps are the write tool's one effect: all those
// under the credential of its changing steps. A tool that only selects, say
// from a function that writes, has it under the credential of its last step.
func (t *Tool) findEffect() {
	var last *Credential
	for _, step := range t.Steps {
		if step.Credential == nil || step.SQL == nil {
			continue
		}
		last = step.Credential
		switch {
		case !step.SQL.Statement.Changes():
		case t.Effect == nil:
			t.Effect = step.Credential
		case t.Effect != step.Credential:
			step.declared.Errorf("this step changes %s and an earlier one changes %s, so they cannot succeed or fail as one; make them two tools",
				step.Credential, t.Effect)
		}
	}
	if t.Effect == nil {
		t.Effect = last
	}
	for _, step := range t.Steps {
		step.InEffect = step.Credential != nil && step.Credential == t.Effect
	}
}
