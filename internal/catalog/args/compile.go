package args

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
)

// Problem is a fault in a declaration.
type Problem struct {
	Argument string
	// Keyword is the key of the argument's schema that holds the fault, if any.
	Keyword string
	// Message reads "what is wrong; how to fix it".
	Message string
	// Rule is the name that the fault goes by, if it has one.
	Rule string
}

// Compile checks and compiles a tool's arguments. It returns a Schema or every
// problem that it found, never both.
func Compile(declared []Declared, added Added, within value.Limits) (*Schema, []Problem) {
	s := &Schema{byName: map[string]*argument{}, within: within, ofWrite: added.Write}
	gateways := added.arguments()
	problems := checkNames(declared, gateways)
	for _, d := range declared {
		a := &argument{Declared: d}
		problems = append(problems, a.prepare(within)...)
		s.add(a)
	}
	for _, o := range gateways {
		a, faults := o.compiled(o.name == "proof" && !added.ProofOptional, within)
		problems = append(problems, faults...)
		s.add(a)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	s.published = publish(s.arguments)
	return s, nil
}

func checkNames(declared []Declared, gateways []own) []Problem {
	var problems []Problem
	seen := map[string]bool{}
	for _, d := range declared {
		refuse := func(broken, format string) {
			problems = append(problems, Problem{Argument: d.Name, Message: fmt.Sprintf(format, d.Name), Rule: broken})
		}
		switch {
		case !config.PortableName.MatchString(d.Name):
			refuse(rule.NameRejected, "clients reject the argument name %q; use 1 to 64 letters, digits, _ or -")
		case slices.ContainsFunc(gateways, func(o own) bool { return o.name == d.Name }):
			refuse(rule.NameCollision, "the gateway keeps the argument name %q for itself on this tool; choose another name")
		case seen[d.Name]:
			refuse(rule.NameCollision, "the argument %q is declared twice; remove or rename one")
		}
		seen[d.Name] = true
	}
	return problems
}

func (s *Schema) add(a *argument) {
	s.arguments = append(s.arguments, a)
	s.names = append(s.names, a.Name)
	s.byName[a.Name] = a
}

func (a *argument) prepare(within value.Limits) []Problem {
	c := compilation{argument: a, within: within}
	c.run()
	return c.problems
}

// compiledOwn lets tools share the gateway's arguments, which most have alike. The only error is a size below one.
var compiledOwn, _ = lru.New[string, *argument](256)

func (o own) compiled(gated bool, within value.Limits) (*argument, []Problem) {
	key := fmt.Sprint(o.name, gated, within, string(value.JSON(o.schema)))
	if a, known := compiledOwn.Get(key); known {
		return a, nil
	}
	a := &argument{Declared: Declared{Name: o.name, Schema: o.schema, Optional: true, Sensitive: o.isSecret()}, set: o.set, gated: gated}
	problems := a.prepare(within)
	if problems == nil {
		compiledOwn.Add(key, a)
	}
	return a, problems
}

// compilation fills in one argument, or collects its problems.
type compilation struct {
	*argument
	within   value.Limits
	compiler *jsonschema.Compiler
	problems []Problem
}

// resource is the address under which each argument's schema is compiled.
const resource = "urn:postern:argument"

// compiled has the arguments that were compiled last, by all that a call is checked against.
// Most differ from others only in their name and description. The only error is a size below one.
var compiled, _ = lru.New[string, checks](1024)

func (c *compilation) run() {
	constraints := c.Schema
	if _, isText := c.Schema.Get("description").(value.String); isText {
		constraints = c.Schema.Without("description")
	}
	key, known := fmt.Sprint(c.Sensitive, c.within, string(value.JSON(constraints))), false
	if c.checks, known = compiled.Get(key); known {
		return
	}
	// Each stage relies on what the ones before it have checked.
	for _, stage := range []func(){c.checkLimits, c.checkKeywords, c.checkReferences, c.compile, c.takeOverUniqueItems, c.checkDefaults} {
		if stage(); len(c.problems) > 0 {
			return
		}
	}
	compiled.Add(key, c.checks)
}

func (c *compilation) refuse(at path, format string, a ...any) {
	problem := Problem{Argument: c.Name, Message: fmt.Sprintf(format, a...)}
	if len(at) > 0 {
		problem.Keyword = at[0]
	}
	c.problems = append(c.problems, problem)
}

func (c *compilation) checkLimits() {
	_, err := value.Parse(value.JSON(c.Schema), c.within)
	if refused, ok := errors.AsType[*value.ParseError](err); ok {
		c.refuse(refused.Path, "%v; simplify the schema", refused)
	}
}

func (c *compilation) compile() {
	c.compiler = jsonschema.NewCompiler()
	c.compiler.DefaultDraft(jsonschema.Draft2020)
	c.compiler.UseLoader(nil) // The default one reads local files.
	assertFormats(c.compiler)
	c.compiler.AssertContent()
	err := c.compiler.AddResource(resource, plain(c.Schema))
	if err == nil {
		c.validator, err = c.compiler.Compile(resource)
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		for _, f := range faultsOf(invalid.Err) {
			c.refuse(f.at, "%s; correct it as JSON Schema 2020-12 asks", f.clause("", c.Schema))
		}
	} else if err != nil {
		c.refuse(nil, "the schema does not compile (%v); correct it as JSON Schema 2020-12 asks", err)
	} else {
		c.form = forms{}.of(c.validator)
	}
}

func (c *compilation) checkDefaults() {
	walk(c.Schema, nil, func(schema value.Object, at path) {
		written, ok := schema.Lookup("default")
		if !ok {
			return
		}
		key := at.with("default")
		if c.Sensitive {
			c.refuse(key, "a sensitive argument's default would be published to every caller; remove the default, or use optional: true")
			return
		}
		validator, err := c.compiler.Compile(resource + at.fragment())
		if err != nil {
			c.refuse(key, "the schema of %s does not compile (%v); correct it", key, err)
			return
		}
		for _, f := range faultsOf(validator.Validate(plain(written))) {
			c.refuse(key, "%s; change the default or the constraint", f.clause(key.String(), written))
		}
	})
	written, ok := c.Schema.Lookup("default")
	if ok && len(c.problems) == 0 {
		var refused *fault
		if c.fallback, refused = c.form.coerce(written, 1, c.within); refused != nil {
			c.refuse(path{"default"}, "%s; change the default", refused.clause("default", written))
		}
		c.hasDefault = true
	}
}

// plain returns v in the form that the validator reads, with exact numbers.
func plain(v value.Value) any {
	switch v := v.(type) {
	case value.Bool:
		return bool(v)
	case value.Number:
		return json.Number(v)
	case value.String:
		return string(v)
	case value.List:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = plain(item)
		}
		return items
	case value.Object:
		fields := make(map[string]any, len(v))
		for _, field := range v {
			fields[field.Name] = plain(field.Value)
		}
		return fields
	default:
		return nil
	}
}
