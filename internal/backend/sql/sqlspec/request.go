package sqlspec

import (
	"errors"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/backend/spec"
	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// Request is a step's statement.
type Request struct {
	Statement *sqltext.Statement
	// Binds gives the parameters that are not arguments.
	Binds expr.Map
	// Rows is nil for a statement that reports no count of changed rows.
	Rows *RowCount
}

// RowCount bounds how many rows a statement may change. A nil bound is open.
type RowCount struct{ Min, Max expr.Tree }

// Uses implements spec.Request.
func (r *Request) Uses() []expr.Path {
	if r.Rows == nil {
		return r.Binds.Uses()
	}
	return spec.UsesOf(r.Binds, r.Rows.Min, r.Rows.Max)
}

// Change implements spec.Request. A query can change things through a function.
func (r *Request) Change() spec.Change {
	if r.Statement.Changes() {
		return spec.Certain
	}
	return spec.Unlikely
}

// Span implements spec.Request.
func (r *Request) Span(service string) (string, []attribute.KeyValue) {
	system := string(r.Statement.Dialect())
	if r.Statement.Dialect() == sqltext.Postgres {
		system = "postgresql"
	}
	return "sql " + service, []attribute.KeyValue{attribute.String("db.system.name", system)}
}

func loadRequest(dialect sqltext.Dialect, step spec.Step) spec.Request {
	n := step.Keys.Need("sql", "give the statement to run")
	if n.Text() == "" {
		return nil
	}
	statement, err := sqltext.Parse(dialect, n.Text())
	if err != nil {
		at := n
		if fault, ok := errors.AsType[*sqltext.Error](err); ok {
			at, err = n.At(fault.Offset), errors.New(fault.Message)
		}
		at.Errorf("%v", err)
		return nil
	}
	if step.OnlyReads && statement.Changes() {
		n.Breaks(rule.ChangeUnderRead, "this statement changes the database, and a read or a look-up cannot; make it a step of a tool under `write`")
	}
	binds := bindsOf(step, n, statement)
	statement.SetOrigins(func(name string) sqltext.Origin { return originOf(name, step, binds) })
	return &Request{
		Statement: statement,
		Binds:     binds,
		Rows:      loadRowCount(step.Keys.Get("rows"), statement, step.Scope),
	}
}

// bindsOf checks that each parameter is declared, and picks the binds among them.
func bindsOf(step spec.Step, n *yamldoc.Node, statement *sqltext.Statement) expr.Map {
	var used expr.Map
	for _, parameter := range statement.Parameters() {
		named := func(b expr.Branch) bool { return b.Name == parameter.Name }
		if slices.Contains(step.Arguments, parameter.Name) || slices.ContainsFunc(used, named) {
			continue
		}
		if at := slices.IndexFunc(step.Binds, named); at >= 0 {
			used = append(used, step.Binds[at])
			continue
		}
		names := slices.Clone(step.Arguments)
		for _, bind := range step.Binds {
			names = append(names, bind.Name)
		}
		n.At(parameter.Offset).Errorf(":%s is neither an argument nor a `bind` entry; %s", parameter.Name, yamldoc.Instead(parameter.Name, names))
	}
	return used
}

// originOf takes a bind for an instant if it reads just one argument, and that is one.
func originOf(name string, step spec.Step, binds expr.Map) sqltext.Origin {
	at := slices.IndexFunc(binds, func(b expr.Branch) bool { return b.Name == name })
	if at < 0 {
		return sqltext.Origin{Instant: slices.Contains(step.Instants, name)}
	}
	read := slices.DeleteFunc(slices.Clone(binds[at].Tree.Uses()), func(p expr.Path) bool { return p[0] != "args" })
	return sqltext.Origin{Own: len(read) == 0, Instant: len(read) == 1 && len(read[0]) == 2 && slices.Contains(step.Instants, read[0][1])}
}

func checkRowRange(n *yamldoc.Node) {
	least, _ := strconv.Atoi(n.Get("min").RawText())
	switch most, err := strconv.Atoi(n.Get("max").RawText()); {
	case n.IsEmpty():
		n.Errorf("no bound is given; write `min`, `max` or both")
	case err == nil && most >= 0 && least > most:
		n.Errorf("`min` is above `max`, so no call could succeed; lower it, or raise `max`")
	}
}

func loadRowCount(n *yamldoc.Node, statement *sqltext.Statement, scope *expr.Scope) *RowCount {
	bound := func(n *yamldoc.Node) expr.Tree {
		if n == nil {
			return nil
		}
		if !n.IsText() {
			return expr.Constant{Value: value.Int(n.Int(1, 0, 1<<31-1))}
		}
		return config.Compiled(n, scope.Expr)
	}
	switch {
	case !statement.CountsRows():
		if n != nil {
			n.Errorf("`rows` bounds what an INSERT, UPDATE or DELETE changes; remove it, or test the result with `fail_if`")
		}
		return nil
	case n == nil:
		one := expr.Constant{Value: value.Int(1)}
		return &RowCount{Min: one, Max: one}
	case n.IsMapping():
		checkRowRange(n)
		n = n.Only("min", "max")
		return &RowCount{Min: bound(n.Get("min")), Max: bound(n.Get("max"))}
	default:
		exactly := bound(n)
		return &RowCount{Min: exactly, Max: exactly}
	}
}
