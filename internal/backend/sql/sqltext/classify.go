package sqltext

import "slices"

type effect int

const (
	reads effect = iota
	changesRows
	changesUncounted
)

// onlyStatement returns the statement without its closing semicolons.
func (ts tokens) onlyStatement() (tokens, error) {
	for ts.at(len(ts) - 1).is(";") {
		ts = ts[:len(ts)-1]
	}
	if len(ts) == 0 {
		return nil, errorAt(0, "the SQL is empty; write one statement")
	}
	if i := slices.IndexFunc(ts, func(t token) bool { return t.is(";") }); i >= 0 {
		return nil, errorAt(ts[i].start, "more SQL follows this semicolon; give each statement a step of its own")
	}
	// What paging appends would be taken for the missing name.
	if last := ts[len(ts)-1]; last.is(".") || ts.keyword(len(ts)-1, "AS") {
		return nil, errorAt(last.start, "the SQL ends where a name should follow; finish the statement")
	}
	return ts, nil
}

// effect classifies a statement by its verb, and refuses a verb that it does
// not know.
func (ts tokens) effect() (effect, error) {
	first := ts[0]
	switch {
	case first.is("SELECT", "VALUES", "TABLE", "WITH", "("):
		return ts.queryEffect(), nil
	case first.changesRows():
		return changesRows, nil
	case first.is("CALL", "DO", "CREATE", "ALTER", "DROP", "TRUNCATE", "GRANT", "REVOKE", "COMMENT",
		"REFRESH", "REINDEX", "CLUSTER", "ANALYZE", "LOCK", "NOTIFY"):
		return changesUncounted, nil
	case first.is("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT", "SAVEPOINT", "RELEASE", "XA"):
		return 0, errorAt(first.start, "%s controls the transaction, which Postern begins and ends itself; remove it, since a tool's steps already share one", first.text)
	case first.is("SET", "RESET", "DISCARD", "PRAGMA", "ATTACH", "DETACH", "LOAD", "LISTEN", "UNLISTEN",
		"PREPARE", "EXECUTE", "DEALLOCATE", "DECLARE", "FETCH", "MOVE", "CLOSE", "USE", "HANDLER"):
		return 0, errorAt(first.start, "%s acts on the connection, which calls share; remove it, and put any setting on the login or the database", first.text)
	case first.is("VACUUM", "COPY", "CHECKPOINT", "EXPLAIN", "SHOW"):
		return 0, errorAt(first.start, "%s cannot run as a tool's step; use SELECT, INSERT, UPDATE or DELETE, or run it in the database's own client", first.text)
	default:
		return 0, errorAt(first.start, "the SQL does not start as a statement does; start it with SELECT, WITH, INSERT, UPDATE, DELETE or the like")
	}
}

func (t token) changesRows() bool { return t.is("INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE") }

// queryEffect finds the change in a statement that starts as a query.
func (ts tokens) queryEffect() effect {
	if ts.verb().changesRows() || ts.changingWiths() != nil {
		return changesRows
	}
	for i := range ts {
		if ts.keyword(i, "INTO") {
			return changesUncounted
		}
	}
	return reads
}

// verb returns the statement's first word after any WITH clause.
func (ts tokens) verb() token {
	if ts.at(0).is("WITH") {
		return ts.at(ts.afterWith())
	}
	return ts.at(0)
}

// afterWith returns where the statement starts that a WITH clause leads to, or -1.
func (ts tokens) afterWith() int {
	for i, t := range ts {
		isName := ts.at(i-1).is("WITH", "RECURSIVE", ",")
		starts := t.changesRows() || t.is("SELECT", "VALUES", "TABLE") || (t.is("(") && ts.at(i-1).is(")"))
		if ts[0].is("WITH") && t.depth == ts[0].depth && !isName && starts {
			return i
		}
	}
	return -1
}

// takesLimit errs towards false, since a subquery can always be paged.
func (ts tokens) takesLimit() bool {
	return ts.outermost("SELECT") >= 0 && ts.outermost("LIMIT", "OFFSET", "FETCH", "FOR", "VALUES") < 0
}

// withoutOrder drops a closing ORDER BY that has no say in which rows come.
func (ts tokens) withoutOrder() tokens {
	order := ts.outermost("ORDER")
	if order < 0 || !ts.at(order+1).is("BY") || !ts.takesLimit() {
		return ts
	}
	for i, t := range ts {
		if t.is("DISTINCT") && ts.at(i+1).is("ON") {
			return ts
		}
	}
	return ts[:order]
}
