package catalog

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/gofunc"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/suggest"
	"github.com/postern-mcp/postern/tool"
)

// Go is a step's call of a function in the server's own program.
type Go struct {
	Name string
	// Binds is what the function may learn beside the arguments.
	Binds expr.Map
	// Function is set by Link.
	Function gofunc.Function

	declared *yamldoc.Node
}

// function stands for the backend of a `go` step, whose reply is the function's result.
var function = &spec.Backend{Reply: expr.Fields{"body": expr.Any}}

func (g *Go) uses() Uses {
	if g == nil {
		return nil
	}
	return g.Binds.Uses()
}

func (s *stepLoader) loadGo(step *Step, n *yamldoc.Node, service *Service, scope *expr.Scope) {
	if !service.Backend.Functions {
		n.Entry("go").Key.Errorf("a Go function reaches a database or an HTTP API, and %s is neither; use `%s`, or name another `service`", service.Name, service.Backend.Action)
		return
	}
	for _, key := range slices.Concat(actionKeys, []string{"rows"}) {
		if at := n.Entry(key).Key; at != nil && key != "go" {
			at.Errorf("`%s` cannot stand beside `go`; move it into the function, or into a step of its own", key)
		}
	}
	step.backend, step.Safe = function, n.Get("safe").Bool(false)
	step.Go = &Go{Name: n.Get("go").Text(), Binds: s.loadBinds(n.Get("bind"), scope), declared: n.Get("go")}
	isPreview := s.onlyReads && !s.tool.ReadOnly
	for _, bind := range s.binds {
		uses := Uses(bind.Tree.Uses())
		if tooEarly := isPreview && (uses.Touch("preview") || uses.Touch("operation")); !tooEarly && !step.Go.binds(bind.Name) {
			step.Go.Binds = append(step.Go.Binds, bind)
		}
	}
}

func (g *Go) binds(name string) bool {
	return slices.ContainsFunc(g.Binds, func(b expr.Branch) bool { return b.Name == name })
}

// Link gives each `go` step of the tools its function, before a server serves
// them. If one is missing or does not suit its step, the error is a Problems.
func Link(tools []*Tool, funcs map[string]tool.Func) error {
	var problems Problems
	for _, t := range tools {
		for _, step := range t.AllSteps() {
			if step.Go == nil {
				continue
			}
			for _, fault := range step.link(t, funcs) {
				problems = append(problems, step.Go.declared.Problem("the Go function `%s` of %s: %s", step.Go.Name, t.Name, fault))
			}
		}
	}
	if len(problems) > 0 {
		return problems.Sorted()
	}
	return nil
}

func (s *Step) link(t *Tool, funcs map[string]tool.Func) (faults []string) {
	f, found := gofunc.Of(funcs[s.Go.Name])
	nearest, misspelled := suggest.Nearest(s.Go.Name, slices.Sorted(maps.Keys(funcs)))
	switch service := s.Credential.Service; {
	case !found && misspelled && nearest != s.Go.Name:
		return []string{fmt.Sprintf("this program does not have it; did you mean `%s`?", nearest)}
	case !found:
		return []string{"this program does not have it; serve the tool from one that puts it in Options.Funcs (see docs/reference/go-tools.md)"}
	case service.Backend.Database && !f.TakesDB():
		return []string{service.Name + " is a database; make the function with tool.SQLFunc"}
	case !service.Backend.Database && f.TakesDB():
		return []string{service.Name + " is an HTTP API; make the function with tool.HTTPFunc"}
	case f.In().Kind() != reflect.Struct:
		return []string{fmt.Sprintf("its input is a %s; make it a struct with a field for each argument", f.In())}
	}
	s.Go.Function = f
	// Beside other steps, and in a preview, an argument may be meant for those alone.
	faults = s.Go.misfits(t.Args, len(t.Steps) == 1 && t.Steps[0] == s)
	// A call must not be refused for lack of a bind that the function does not take.
	s.Go.Binds = slices.DeleteFunc(s.Go.Binds, func(b expr.Branch) bool { return gofunc.FieldType(f.In(), b.Name) == nil })
	return faults
}

// misfits compares the function's input with the arguments and the binds.
func (g *Go) misfits(arguments *args.Schema, needsAll bool) (faults []string) {
	var known []string
	for _, argument := range arguments.Summaries() {
		known = append(known, argument.Name)
		switch into := gofunc.FieldType(g.Function.In(), argument.Name); {
		case into != nil:
			if err := arguments.FitsInto(argument.Name, into); err != nil {
				faults = append(faults, err.Error())
			}
		case needsAll:
			faults = append(faults, fmt.Sprintf("no field takes the argument `%s`; add one with the tag `json:%[1]q`", argument.Name))
		}
	}
	for _, bind := range g.Binds {
		known = append(known, bind.Name)
	}
	for _, field := range gofunc.Fields(g.Function.In()) {
		if !slices.Contains(known, field.Name) {
			faults = append(faults, fmt.Sprintf("its field `%s` is neither an argument nor a `bind` entry; %s", field.Name, yamldoc.Instead(field.Name, known)))
		}
	}
	return faults
}

// FunctionMayUse holds a Go function to the codes that an `errors` entry may give.
func FunctionMayUse(code tool.Code) bool { return slices.Contains(authorCodes, code) }
