package catalog

import (
	"errors"
	"slices"
	"strconv"

	"github.com/postern-mcp/postern/internal/backend/sql/sqltext"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// SQL is a step's statement.
type SQL struct {
	Statement *sqltext.Statement
	// Binds gives the parameters that are not arguments.
	Binds expr.Map
	// Rows is nil for a statement that reports no count of changed rows.
	Rows *RowCount
}

// RowCount bounds how many rows a statement may change. A nil bound is open.
type RowCount struct{ Min, Max expr.Tree }

func (s *SQL) uses() Uses {
	if s == nil {
		return nil
	}
	if s.Rows == nil {
		return s.Binds.Uses()
	}
	return usesOf(s.Binds, s.Rows.Min, s.Rows.Max)
}

func (s *stepLoader) loadSQL(step *yamldoc.Node, service *Service, scope *expr.Scope) *SQL {
	binds := slices.Concat(s.loadBinds(step.Get("bind"), scope), s.binds)
	n := step.Need("sql", "give the statement to run")
	if n.Text() == "" {
		return nil
	}
	statement, err := sqltext.Parse(sqltext.Dialect(service.Type), n.Text())
	if err != nil {
		at := n
		if fault, ok := errors.AsType[*sqltext.Error](err); ok {
			at, err = n.At(fault.Offset), errors.New(fault.Message)
		}
		at.Errorf("%v", err)
		return nil
	}
	if s.onlyReads && statement.Changes() {
		n.Breaks(rule.ChangeUnderRead, "this statement changes the database, and a read or a look-up cannot; make it a step of a tool under `write`")
	}
	return &SQL{
		Statement: statement,
		Binds:     s.bindsOf(n, statement, binds),
		Rows:      loadRowCount(step.Get("rows"), statement, scope),
	}
}

// bindsOf checks that each parameter is declared, and picks the binds among them.
func (s *stepLoader) bindsOf(n *yamldoc.Node, statement *sqltext.Statement, binds expr.Map) expr.Map {
	var used expr.Map
	for _, parameter := range statement.Parameters() {
		named := func(b expr.Branch) bool { return b.Name == parameter.Name }
		if s.isArgument(parameter.Name) || slices.ContainsFunc(used, named) {
			continue
		}
		if at := slices.IndexFunc(binds, named); at >= 0 {
			used = append(used, binds[at])
			continue
		}
		var names []string
		for _, argument := range s.arguments {
			names = append(names, argument.Name)
		}
		for _, bind := range binds {
			names = append(names, bind.Name)
		}
		n.At(parameter.Offset).Errorf(":%s is neither an argument nor a `bind` entry; %s", parameter.Name, yamldoc.Instead(parameter.Name, names))
	}
	return used
}

func (s *stepLoader) loadBinds(n *yamldoc.Node, scope *expr.Scope) expr.Map {
	for _, entry := range n.Entries() {
		if s.isArgument(entry.Name) {
			entry.Key.Errorf("`%s` is both an argument and a bind, so :%s could mean either; rename one", entry.Name, entry.Name)
		}
	}
	return expressions(n, scope)
}

func (s *stepLoader) isArgument(name string) bool {
	return slices.ContainsFunc(s.arguments, func(a args.Declared) bool { return a.Name == name })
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
