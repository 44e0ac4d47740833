package catalog

import (
	"maps"
	"slices"
	"time"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Duplicates says when a write is taken for a repeat of an earlier one.
type Duplicates struct {
	// Window is zero if no call is ever suspected.
	Window time.Duration
	// Args are those that make two calls the same. Nil means all of them.
	Args []string
	// ByAll is set if anyone's call counts, and not only the caller's own.
	ByAll bool
}

// Settle is a look-up that can show that an unknown write succeeded.
type Settle struct {
	// LookUp is a tool of one step.
	LookUp      *Tool
	SucceededIf *expr.Expr
}

func loadDuplicates(n *yamldoc.Node, declared []args.Declared) Duplicates {
	const usualWindow = 10 * time.Minute
	if n != nil && !n.IsMapping() {
		if !n.Bool(true) {
			return Duplicates{}
		}
		n = nil
	}
	n = n.Only("window", "args", "by")
	d := Duplicates{
		Window: n.Get("window").Duration(usualWindow, time.Millisecond, config.Year),
		ByAll:  yamldoc.OneOf(n.Get("by"), "caller", "caller", "all") == "all",
	}
	if listed := n.Get("args"); listed != nil {
		var names []string
		for _, argument := range declared {
			names = append(names, argument.Name)
		}
		d.Args = append([]string{}, loadNames(listed)...)
		for i, item := range listed.Items() {
			if !slices.Contains(names, d.Args[i]) && d.Args[i] != "" {
				item.Errorf("the tool has no argument `%s`; %s", d.Args[i], yamldoc.Instead(d.Args[i], names))
			}
		}
	}
	return d
}

// loadLocks takes a scope without steps or the operation, since locks are taken before either exists.
func loadLocks(n *yamldoc.Node, scope *expr.Scope) []*expr.Template {
	var locks []*expr.Template
	for _, item := range n.Items() {
		locks = append(locks, config.Compiled(item, scope.For(expr.Bound).Template))
	}
	return locks
}

// loadLookUp reads one step that runs by itself, as a read, on behalf of a write tool. It may read the earlier replies.
func (l *loader) loadLookUp(of *Tool, toolKeys, step *yamldoc.Node, declared []args.Declared, scope *expr.Scope, earlier expr.Fields) (*Tool, *expr.Scope) {
	lookUp := &Tool{Tool: of.Tool, Service: of.Service, Timeout: of.Timeout, MaxBytes: of.MaxBytes, declared: step}
	s := l.newStepLoader(lookUp, toolKeys, declared, scope)
	s.onlyReads = true
	maps.Copy(s.replies, earlier)
	delete(s.replies, "last")
	lookUp.Steps = []*Step{s.loadRequest(step, scope.With("steps", expr.Record(maps.Clone(s.replies))))}
	lookUp.traceUses()
	return lookUp, scope.With("steps", expr.Record(s.replies))
}

func (l *loader) loadSettle(t *Tool, toolKeys, n *yamldoc.Node, declared []args.Declared, scope *expr.Scope, earlier expr.Fields) *Settle {
	if n == nil {
		return nil
	}
	n = n.Only("service", "credential", "bind", "sql", "http", "mcp", "safe", "succeeded_if")
	step := n.Without(func(e yamldoc.Entry) bool { return e.Name == "succeeded_if" })
	lookUp, scope := l.loadLookUp(t, toolKeys, step, declared, scope, earlier)
	settle := &Settle{
		LookUp:      lookUp,
		SucceededIf: config.Compiled(n.Need("succeeded_if", "say what reply shows that the write took effect"), scope.Condition),
	}
	lookUp.Uses = append(lookUp.Uses, settle.SucceededIf.Uses()...)
	lookUp.Steps[0].Needed = true
	return settle
}

func (t *Tool) checkSettle() {
	switch {
	case t.Settle == nil || t.Effect == nil:
	case t.Effect.Service.Backend.Database:
		t.Settle.LookUp.declared.Errorf("`settle` is for HTTP and MCP writes; give the service `receipts` instead")
	case slices.ContainsFunc(t.Steps, func(s *Step) bool { return s.ID != "" && t.Settle.LookUp.Uses.Touch("steps", s.ID) }):
		t.Settle.LookUp.declared.Errorf("recovery does not have the replies that came just before this effect; use args, caller, proof, operation or an earlier effect's reply")
	case t.Stage == nil && t.Settle.LookUp.Uses.Touch("preview"):
		t.Settle.LookUp.declared.Errorf("recovery does not have the preview; use only args, caller, proof and operation")
	case t.Settle.LookUp.needsCallersToken():
		t.Settle.LookUp.declared.Errorf("recovery has no caller's token to exchange; give `settle` a `credential` of another kind")
	}
}

func (t *Tool) needsCallersToken() bool {
	return slices.ContainsFunc(t.Steps, func(s *Step) bool { return s.Credential != nil && s.Credential.Login.NeedsToken() })
}

// AllSteps is the tool's steps, their undos, and the steps of its look-ups.
func (t *Tool) AllSteps() []*Step {
	all := slices.Concat(t.Steps, t.undos())
	settles := []*Settle{t.Settle}
	for _, step := range all {
		settles = append(settles, step.settle)
	}
	for i, settle := range settles {
		if settle != nil && slices.Index(settles, settle) == i {
			all = append(all, settle.LookUp.Steps...)
		}
	}
	if t.Preview != nil {
		all = append(all, t.Preview.Steps...)
	}
	return all
}

// ActsOn returns the tool's own service, and each that it may change or, as a read tool, reads. One may come twice.
func (t *Tool) ActsOn() []*Service {
	services := []*Service{t.Service}
	for _, step := range t.Steps {
		if step.Credential != nil && (t.ReadOnly || step.Effect != nil) {
			services = append(services, step.Credential.Service)
		}
	}
	for _, stage := range t.Stages {
		if services = append(services, stage.Effect.Service); stage.Stage.Undo != nil {
			services = append(services, stage.Stage.Undo.Effect.Service)
		}
	}
	return services
}
