package catalog

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/tool"
)

// Step is one thing that a tool does: a request to a backend, or a check.
type Step struct {
	ID   string
	When *expr.Expr

	// A check has FailIf, Message and Code, and no Credential.
	FailIf  *expr.Expr
	Message *expr.Template
	Code    tool.Code

	Credential *Credential
	// A request has one of these two.
	Request spec.Request
	Go      *Go
	// Safe is the author's word that the request changes nothing.
	Safe   bool
	IfNone *expr.Template
	// SucceededIf is the author's test of a reply that is a success by its status.
	SucceededIf *expr.Expr
	// Undo takes back what the step changed. On that step, Undoes is the one that it is for.
	Undo, Undoes *Step
	// IfRan is set on an undo whose step may have been skipped, though its effect happened.
	IfRan bool
	// Effect is the change that the step is part of. A step without one runs as a read.
	Effect *Effect
	// Changes is set on the steps for whose sake an effect exists. If `when` skips them all, it has not happened.
	Changes bool
	// Guards is set on a preview whose last run is in the effect's transaction. It may lock rows.
	Guards bool
	// SessionEnd is the index of the last step that shares this one's session.
	SessionEnd int
	// Needed is set if an expression reads the step's reply, which must then be fetched whole.
	Needed bool
	// FetchesPage is set on the request that asks for one page of the tool's list.
	FetchesPage bool
	// ReadsBody is set if an expression reads the reply as JSON.
	ReadsBody bool
	// Shown is set if the whole reply is the tool's result.
	Shown bool
	// Raw is set if it is shown as content blocks.
	Raw bool

	// backend is nil for a check, and for a request that is at fault.
	backend *spec.Backend
	// meant is set if the author has shown that a request which might only read is meant as a change.
	meant    bool
	settle   *Settle
	declared *yamldoc.Node
}

func (s *Step) uses() Uses {
	return slices.Concat(s.When.Uses(), s.FailIf.Uses(), s.Message.Uses(), s.IfNone.Uses(), s.requestUses())
}

func (s *Step) requestUses() Uses {
	if s.Request != nil {
		return s.Request.Uses()
	}
	return s.Go.uses()
}

// isStranded holds for a request whose service or credential is at fault, which is reported where that is declared.
func (s *Step) isStranded() bool { return s.Credential == nil && s.FailIf == nil }

// lastRequest is the last step that reaches a backend, or nil.
func (t *Tool) lastRequest() *Step {
	for _, step := range slices.Backward(t.Steps) {
		if step.FailIf == nil && step.Message == nil {
			return step
		}
	}
	return nil
}

// actionKeys are the keys that send something to a backend.
var actionKeys = []string{"sql", "http", "mcp", "file", "go"}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// stepLoader holds what the steps of one tool share.
type stepLoader struct {
	*loader
	tool       *Tool
	onlyReads  bool
	credential *yamldoc.Node // the tool's own
	keys       *yamldoc.Node
	declared   []args.Declared
	arguments  []string
	instants   []string
	binds      expr.Map
	replies    expr.Fields
	last       expr.Fields // what steps.last may hold
}

func (l *loader) newStepLoader(t *Tool, n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) *stepLoader {
	s := &stepLoader{loader: l, tool: t, onlyReads: t.ReadOnly, credential: n.Get("credential"), keys: n, declared: declared, replies: expr.Fields{}}
	for _, argument := range declared {
		s.arguments = append(s.arguments, argument.Name)
		if args.IsInstant(argument.Schema) {
			s.instants = append(s.instants, argument.Name)
		}
	}
	s.binds = s.loadBinds(n.Get("bind"), scope)
	return s
}

// loadSteps returns the scope that sees every step.
func (l *loader) loadSteps(t *Tool, n *yamldoc.Node, declared []args.Declared, scope *expr.Scope) *expr.Scope {
	s := l.newStepLoader(t, n, declared, scope)
	scope = scope.With("steps", expr.Record(s.replies))
	for _, node := range stepNodes(t, n) {
		if isCheck(node) {
			t.Steps = append(t.Steps, loadCheck(node, scope))
			continue
		}
		t.Steps = append(t.Steps, s.loadWithUndo(node, scope))
		scope = scope.With("steps", expr.Record(s.replies))
	}
	if len(t.Steps) > 0 && len(s.replies) == 0 {
		t.declared.Errorf("no step of this tool reaches a backend; add one with `%s`", t.Service.Backend.Action)
	}
	return scope
}

// stepNodes returns the tool's `steps`, or the one step that it is short for.
func stepNodes(t *Tool, n *yamldoc.Node) []*yamldoc.Node {
	short := n.Without(func(e yamldoc.Entry) bool {
		return !slices.Contains([]string{"if_none", "succeeded_if", "rows", "safe", "undo"}, e.Name) && !slices.Contains(actionKeys, e.Name)
	})
	steps := n.Get("steps").Items()
	switch {
	case n.Get("steps") == nil && len(short.Entries()) > 0:
		return []*yamldoc.Node{short}
	case len(steps) == 0 && n.Get("steps").IsEmpty():
		t.declared.Errorf("this tool does nothing; give it `%s`, or a list of `steps`", t.Service.Backend.Action)
	default:
		for _, stray := range short.Entries() {
			stray.Key.Errorf("`%s` cannot stand beside `steps`; move it into a step", stray.Name)
		}
	}
	return steps
}

func isCheck(n *yamldoc.Node) bool {
	return n.Get("fail_if") != nil || (n.Get("message") != nil && !slices.ContainsFunc(actionKeys, func(key string) bool { return n.Get(key) != nil }))
}

func newStep(n *yamldoc.Node, scope *expr.Scope) *Step {
	return &Step{ID: n.Get("id").Text(), When: config.Compiled(n.Get("when"), scope.Condition), declared: n}
}

func loadCheck(n *yamldoc.Node, scope *expr.Scope) *Step {
	n = n.Only("id", "when", "fail_if", "message", "code")
	step := newStep(n, scope)
	step.FailIf = config.Compiled(n.Need("fail_if", "say when to refuse the call"), scope.Condition)
	step.Code = yamldoc.OneOf(n.Get("code"), tool.Rejected, authorCodes...)
	step.Message = config.Compiled(n.Need("message", "tell the model what is wrong and what to do next"), scope.Template)
	return step
}

func (s *stepLoader) loadRequest(n *yamldoc.Node, scope *expr.Scope) *Step {
	keys := "id when service credential bind sql http mcp file go safe rows if_none succeeded_if fail_if"
	if !s.onlyReads {
		keys += " undo settle"
	}
	n = config.Only(n, keys)
	step := newStep(n, scope)
	step.IfNone = config.Compiled(n.Get("if_none"), scope.Template)
	service := s.tool.Service
	if name := n.Get("service"); name != nil {
		service = s.findService(name)
	}
	if service != nil && (n.IsMapping() || n.IsEmpty()) {
		step.Credential = s.stepCredential(n, service)
		s.loadAction(step, n, service, scope)
	}
	s.remember(step, n.Get("id"))
	if n.Get("succeeded_if") != nil {
		step.SucceededIf = loadSucceededIf(step, n, scope.With("steps", expr.Record(s.replies)))
	}
	return step
}

// loadAction reads what the step sends, which must suit its service.
func (s *stepLoader) loadAction(step *Step, n *yamldoc.Node, service *Service, scope *expr.Scope) {
	if n.Get("go") != nil {
		s.loadGo(step, n, service, scope)
		return
	}
	backend := service.Backend
	for _, key := range slices.Concat(actionKeys, []string{"bind", "rows", "safe"}) {
		if at := n.Entry(key).Key; at != nil && key != backend.Action && !slices.Contains(backend.StepKeys, key) {
			at.Errorf("`%s` does not suit %s, whose steps use `%s`; remove it, or name another `service`", key, service.Name, backend.Action)
			return
		}
	}
	safe := cmp.Or(n.Get("safe"), n.Get(backend.Action).Get("safe"))
	step.backend, step.Safe = backend, safe.Bool(false)
	step.Request = backend.Request(spec.Step{
		Keys: n, Service: service.Name, Scope: scope, OnlyReads: s.onlyReads, Safe: step.Safe,
		Arguments: s.arguments, Instants: s.instants, Binds: slices.Concat(s.loadBinds(n.Get("bind"), scope), s.binds),
	})
	step.meant = safe != nil && step.Request != nil && step.change() == spec.Possible
}

func (s *stepLoader) stepCredential(n *yamldoc.Node, service *Service) *Credential {
	if len(service.Credentials) == 0 {
		return nil // The service is refused for that.
	}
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
	if step.When == nil || s.last == nil {
		s.last = expr.Fields{}
	}
	maps.Copy(s.last, step.replyFields())
	s.replies["last"] = expr.Record(s.last)
	_, taken := s.replies[step.ID]
	switch {
	case step.ID == "":
	case taken:
		id.Errorf("the id `%s` is taken; choose another", step.ID)
	case !identifier.MatchString(step.ID):
		id.Errorf("an expression cannot spell the id %q; use letters, digits and _", step.ID)
	default:
		s.replies[step.ID] = expr.Record(step.replyFields())
	}
}

func (s *stepLoader) loadBinds(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	for _, entry := range n.Entries() {
		if slices.Contains(s.arguments, entry.Name) {
			entry.Key.Errorf("`%s` is both an argument and a bind, so :%s could mean either; rename one", entry.Name, entry.Name)
		}
	}
	return spec.Expressions(n, scope.For(expr.Bound))
}
