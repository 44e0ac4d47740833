// Package sqltext reads the SQL of a catalog just far enough to find its
// parameters, tell whether it changes anything, and page it. It links no
// driver, so a catalog can be checked without a database.
//
// It catches an author's mistakes early. It is not what keeps a read from
// writing: the database does that.
package sqltext

import (
	"fmt"
	"slices"

	"github.com/postern-mcp/postern/internal/text/textfile"
)

// Statement is one SQL statement. It is safe for concurrent use.
type Statement struct {
	dialect    Dialect
	parameters []Parameter
	effect     effect
	whole      Template
	// unordered yields the same rows in any order, which is cheaper to count.
	unordered Template
	// takesLimit is set when a LIMIT clause may follow the text.
	takesLimit bool
	// unlocked is whole without its lock clauses, and locks is set if it has any.
	unlocked Template
	locks    bool
	// counting is set for a statement that changes rows in its WITH clause.
	counting Template
}

// Parameter is one appearance of :name.
type Parameter struct {
	Name string
	// Offset is the index of the colon's byte in the text.
	Offset int
}

// Error says what is wrong with a statement, and how to fix it.
type Error struct {
	// Offset is the index of the faulty byte in the text.
	Offset  int
	Message string
}

func (e *Error) Error() string { return e.Message }

func errorAt(offset int, format string, a ...any) error {
	return &Error{Offset: offset, Message: fmt.Sprintf(format, a...)}
}

// Parse reads one statement. Its error is an *Error.
func Parse(d Dialect, text string) (*Statement, error) {
	rules, ok := d.syntax()
	if !ok {
		return nil, errorAt(0, "%q is not an SQL dialect; use %s, %s or %s", d, Postgres, MySQL, SQLite)
	}
	text = textfile.String(text) // A Go tool may embed its SQL from a file.
	all, err := lex(rules, text)
	if err != nil {
		return nil, err
	}
	body, err := all.onlyStatement()
	if err != nil {
		return nil, err
	}
	s := &Statement{dialect: d, whole: body.template(text), takesLimit: body.takesLimit()}
	if d == MySQL {
		if err := body.checkMySQL(); err != nil {
			return nil, err
		}
		s.takesLimit = s.takesLimit && body.outermost("LOCK") < 0
	}
	if s.effect, err = body.effect(); err != nil {
		return nil, err
	}
	if opens := body.changingWiths(); opens != nil && s.CountsRows() {
		if d != Postgres {
			return nil, errorAt(body[opens[0]+1].start, "this statement changes the database in a WITH clause, which only PostgreSQL can do; give the change a step of its own")
		}
		rewritten, err := body.countParts(text, opens)
		if err != nil {
			return nil, err
		}
		counting, _ := lex(rules, rewritten) // What was added is whole tokens.
		s.counting = counting.template(rewritten)
	}
	s.unlocked, s.unordered = s.whole, s.whole
	if unlocked, blanked := body.withoutLocks(text); len(unlocked) < len(body) {
		s.unlocked, s.locks = unlocked.template(blanked), true
	}
	if unordered := body.withoutOrder(); len(unordered) < len(body) {
		s.unordered = unordered.template(text)
	}
	for _, t := range body {
		if t.kind == parameter {
			s.parameters = append(s.parameters, Parameter{Name: t.text, Offset: t.start})
		}
	}
	return s, nil
}

// Dialect is the kind of database that the statement was read for.
func (s *Statement) Dialect() Dialect { return s.dialect }

// Parameters lists every appearance of a parameter, in order.
func (s *Statement) Parameters() []Parameter { return slices.Clone(s.parameters) }

// Changes reports whether the statement is of a kind that changes the
// database. A SELECT that only locks rows is not.
func (s *Statement) Changes() bool { return s.effect != reads }

// CountsRows reports whether the statement changes rows and the database says
// how many. It does not for CALL or DDL.
func (s *Statement) CountsRows() bool { return s.effect == changesRows }

// MayCommit holds for a call of a MySQL procedure, which can end the transaction around it.
func (s *Statement) MayCommit() bool { return s.dialect == MySQL && s.Changes() && !s.CountsRows() }
