package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/postern-mcp/postern/internal/text/suggest"
)

// segments only marks a value. Whoever builds a path reads the mark.
const segments = "segments"

// arguments is the variable that holds what the caller sent.
const arguments = "args"

// baseEnv pins two extensions, whose newer functions read numbers as doubles.
var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(mixedArithmetic(),
		ext.Strings(), ext.Encoders(ext.EncodersVersion(1)), ext.Lists(ext.ListsVersion(4)), cel.OptionalTypes(),
		cel.Function(segments, cel.Overload(segments, []*cel.Type{cel.DynType}, cel.DynType,
			cel.UnaryBinding(func(path ref.Val) ref.Val { return path }))),
		delimitedFunction, mergeFunction, saidFunction, neededFunction, defaultedFunction,
		cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true), cel.EnableIdentifierEscapeSyntax(),
	)...)
})

// Scope is the variables that an expression may use at one place in a catalog.
type Scope struct {
	variables Fields
	env       func() (*cel.Env, error)
	use       Use
	// compiled is shared with the scopes that are made from this one.
	compiled *[]*Expr
}

// NewScope returns a scope with the given variables.
func NewScope(variables Fields) *Scope {
	return &Scope{variables: variables, env: sync.OnceValues(func() (*cel.Env, error) { return newEnv(variables) }), compiled: new([]*Expr)}
}

// With returns a scope that also has the named variable.
func (s *Scope) With(name string, t Type) *Scope {
	variables := maps.Clone(s.variables)
	variables[name] = t
	wider := NewScope(variables)
	wider.use, wider.compiled = s.use, s.compiled
	return wider
}

// For returns the scope of expressions whose values have the given use.
func (s *Scope) For(use Use) *Scope {
	copied := *s
	copied.use = use
	return &copied
}

// Compiled lists the expressions of this scope, and of all that share an origin with it.
func (s *Scope) Compiled() []*Expr { return *s.compiled }

func newEnv(variables Fields) (*cel.Env, error) {
	base, err := baseEnv()
	if err != nil {
		return nil, err
	}
	records := &recordProvider{Provider: base.CELTypeProvider(), records: map[string]map[string]*types.Type{}}
	options := []cel.EnvOption{cel.CustomTypeProvider(records), cel.CustomTypeAdapter(adapter{})}
	for name, t := range variables {
		options = append(options, cel.Variable(name, records.declare(name, t)))
	}
	return base.Extend(options...)
}

// Expr compiles an expression of any type.
func (s *Scope) Expr(text string) (*Expr, error) { return s.compile(text, false) }

// Condition compiles an expression that must be true or false.
func (s *Scope) Condition(text string) (*Expr, error) { return s.compile(text, true) }

func (s *Scope) compile(text string, condition bool) (*Expr, error) {
	env, err := s.env()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, syntaxError(text, issues)
	}
	tree := ast.NavigateAST(parsed.NativeRep())
	e := &Expr{
		text:      text,
		use:       s.use,
		segments:  isCall(tree, segments),
		fallsBack: isCall(tree, "orValue"),
		argument:  argumentOf(tree),
		loops:     len(ast.MatchDescendants(tree, ast.KindMatcher(ast.ComprehensionKind))) > 0,
	}
	reads := s.readsIn(tree)
	for _, r := range reads {
		e.uses = append(e.uses, r.path)
	}
	e.noteArguments(reads, condition)
	putGuards(parsed.NativeRep(), e.guardNeeds(tree, reads))
	*s.compiled = append(*s.compiled, e)
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, s.typeError(e.uses, issues)
	}
	if kind := checked.OutputType().Kind(); condition && kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("the condition gives a %s, not true or false; compare it with something", checked.OutputType())
	}
	// Most expressions are just an argument, which needs no program.
	if _, declared := s.variables[arguments].fields[e.argument]; declared && e.argument != "" {
		e.isAny = checked.OutputType().Kind() == types.DynKind
		return e, nil
	}
	e.program, err = newProgram(env, checked, text)
	return e, err
}

// argumentOf returns NAME if the whole expression is args.NAME.
func argumentOf(tree ast.Expr) string {
	if selected := tree.AsSelect(); tree.Kind() == ast.SelectKind && !selected.IsTestOnly() && selected.Operand().AsIdent() == arguments {
		return selected.FieldName()
	}
	return ""
}

func syntaxError(text string, issues *cel.Issues) error {
	if strings.Contains(text, "${") {
		return errors.New("this takes a bare expression; drop the ${ and }")
	}
	return fmt.Errorf("the expression does not parse (%s); write it in CEL, with quotes around any text", issues.Errors()[0].Message)
}

// typeError prefers our own account of an unknown name, which can list the known ones.
func (s *Scope) typeError(uses []Path, issues *cel.Issues) error {
	for _, path := range uses {
		known := s.variables
		for depth, name := range path {
			t, ok := known[name]
			if !ok {
				return fmt.Errorf("%s has no %q here; %s", path[:depth], name, choose(name, known))
			}
			if known = t.fields; known == nil {
				break
			}
		}
	}
	message := issues.Errors()[0].Message
	if _, rest, undeclared := strings.Cut(message, "undeclared reference to '"); undeclared {
		name, _, _ := strings.Cut(rest, "'")
		return fmt.Errorf("%q is no variable or function here; %s, or put text in quotes", name, choose(name, s.variables))
	}
	return fmt.Errorf("the expression's types do not fit (%s); convert one side with int(), double() or string()", message)
}

func choose(name string, known Fields) string {
	names := slices.Sorted(maps.Keys(known))
	if nearest, ok := suggest.Nearest(name, names); ok {
		return fmt.Sprintf("write %q", nearest)
	}
	if len(names) == 0 {
		return "declare it first"
	}
	return "use one of " + strings.Join(names, ", ")
}
