package catalog

import (
	"cmp"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

func (l *loader) loadArguments(n *yamldoc.Node) []args.Declared {
	var declared []args.Declared
	for _, entry := range n.Entries() {
		before := len(l.problems)
		switch {
		case entry.Value.IsMapping():
		case slices.Contains([]string{"oneOf", "anyOf", "allOf"}, entry.Name):
			entry.Key.Breaks(rule.SchemaDropped, "clients drop a tool whose schema starts with %s; make a tool of each choice, or put it inside one argument", entry.Name)
		default:
			entry.Value.Breaks(rule.SchemaDropped, "an argument is a JSON Schema; write it as {type: string, description: …}")
		}
		schema, _ := entry.Value.Value().(value.Object)
		if len(l.problems) > before {
			schema = nil // What is left of it would only be refused again.
		}
		declared = append(declared, args.Declared{
			Name:      entry.Name,
			Schema:    schema.Without("optional", "sensitive"),
			Optional:  entry.Value.Get("optional").Bool(false),
			Sensitive: entry.Value.Get("sensitive").Bool(false),
		})
	}
	return declared
}

// argumentsType is the type of the variable `args`. An argument that may be
// null, or a number that may be a fraction, is typed only when it is used.
func argumentsType(declared []args.Declared) expr.Type {
	plain := map[value.String]expr.Type{"string": expr.String, "integer": expr.Int, "boolean": expr.Bool}
	fields := expr.Fields{}
	for _, argument := range declared {
		fields[argument.Name] = expr.Any
		if name, single := argument.Schema.Get("type").(value.String); single && !argument.Optional {
			fields[argument.Name] = plain[name]
		}
	}
	return expr.Record(fields)
}

func (l *loader) compileArguments(t *Tool, n *yamldoc.Node, declared []args.Declared) *args.Schema {
	kind := t.Returns.Kind
	added := args.Added{Confirm: t.Confirm && !t.AskUser, Write: !t.ReadOnly, Lines: kind == Text, Sections: t.ReadOnly && kind == Document}
	added.Cursor = t.ReadOnly && kind == Auto
	if t.ReadOnly && (kind == List || kind == Text) {
		added.Paging = &t.Returns.Limit
	}
	if t.Requires != nil {
		added.Provers = t.Requires.Provers
	}
	schema, problems := args.Compile(declared, added, l.catalog.Limits)
	noteArgumentProblems(problems, n, t.declared)
	return schema
}

// noteArgumentProblems puts each at its keyword or its argument under n. One that has neither goes to fallback.
func noteArgumentProblems(problems []args.Problem, n, fallback *yamldoc.Node) {
	for _, problem := range problems {
		argument := n.Entry(problem.Argument)
		cmp.Or(argument.Value.Entry(problem.Keyword).Key, argument.Key, fallback).Breaks(problem.Rule, "%s", problem.Message)
	}
}
