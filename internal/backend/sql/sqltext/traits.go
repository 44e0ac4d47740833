package sqltext

import "strings"

// Traits is what the linter asks of a statement. Strings, comments and quoted names have no say in it.
type Traits struct {
	// Star is the offset of a * by which all of a table's columns reach the result, or -1.
	Star int
	// Unordered is set if the result may have several rows, in an order that the database chooses.
	Unordered bool
	// Sets holds for an UPDATE that stores a parameter, and nothing that it has read.
	Sets bool
	// SideEffect is a row lock or a well-known function by which a query changes something, at SideEffectAt.
	SideEffect   string
	SideEffectAt int
}

// Inspect takes a text that Parse accepts. With mayLock, a row lock is no side effect.
func Inspect(d Dialect, text string, mayLock bool) Traits {
	rules, _ := d.syntax()
	ts, _ := lex(rules, text)
	traits := Traits{Star: ts.star(), Unordered: ts.outermost("ORDER") < 0 && !ts.yieldsOneRow(), Sets: ts.onlySets()}
	for i, t := range ts {
		// MySQL's read-only transactions take shared locks.
		isShared := d == MySQL && (t.is("LOCK") || ts.at(i+1).is("SHARE"))
		if !mayLock && !isShared && ts.lockEnd(i) > i {
			traits.SideEffect, traits.SideEffectAt = "this row lock", t.start
		} else if d != SQLite && t.is(changingFunctions...) && ts.at(i+1).is("(") {
			traits.SideEffect, traits.SideEffectAt = strings.ToLower(t.text)+"()", t.start
		}
	}
	return traits
}

var changingFunctions = strings.Fields(`NEXTVAL SETVAL LO_CREAT LO_CREATE LO_IMPORT LO_EXPORT LO_UNLINK LO_PUT LO_FROM_BYTEA
	PG_NOTIFY PG_CANCEL_BACKEND PG_TERMINATE_BACKEND PG_ADVISORY_LOCK DBLINK_EXEC GET_LOCK`)

func (ts tokens) onlySets() (storesParameter bool) {
	if !ts.at(0).is("UPDATE") {
		return false
	}
	for i := ts.outermost("SET") + 1; i < len(ts) && !ts.keyword(i, "WHERE", "RETURNING"); i++ {
		t := ts[i]
		isName := t.kind == quotedName || (t.kind == word && (t.text[0] < '0' || t.text[0] > '9'))
		if isName && !ts.at(i+1).is("=", "(") && !ts.at(i-1).is("::") && !t.is("NULL", "TRUE", "FALSE", "CURRENT_TIMESTAMP") {
			return false
		}
		storesParameter = storesParameter || t.kind == parameter
	}
	return storesParameter
}

func (ts tokens) star() int {
	outer, inner := -1, false
	for i, t := range ts {
		after := ts.at(i + 1)
		endsItem := after.kind == none || after.is(",", "FROM", ";")
		switch {
		case !t.is("*") || !endsItem:
		case t.depth > 0:
			inner = true
		case outer < 0:
			outer = i
		}
	}
	if outer < 0 {
		return -1
	}
	// The columns may have been named one level down.
	overQuery := ts.at(outer+1).is("FROM") && (ts.at(outer+2).is("(") || ts.namesQuery(ts.at(outer+2)))
	if overQuery && !inner && ts.outermost("JOIN") < 0 {
		return -1
	}
	return ts[outer].start
}

// namesQuery reports whether a WITH clause declares the name.
func (ts tokens) namesQuery(name token) bool {
	for i, t := range ts[:max(0, ts.outermost("SELECT"))] {
		if t.depth == 0 && t.is(name.text) && ts.at(i-1).is("WITH", "RECURSIVE", ",") {
			return true
		}
	}
	return false
}

func (ts tokens) yieldsOneRow() bool {
	if limit := ts.outermost("LIMIT"); limit >= 0 && ts.at(limit+1).is("1") && !ts.at(limit+2).is(",") {
		return true
	}
	selects, from := ts.outermost("SELECT"), ts.outermost("FROM")
	if selects < 0 || ts.outermost("GROUP", "UNION", "OVER") >= 0 {
		return false
	}
	for i := selects + 1; i < from && !ts[i].is("SELECT"); i++ {
		if ts[i].is("COUNT", "SUM", "AVG", "MIN", "MAX") && ts.at(i+1).is("(") {
			return true
		}
	}
	return from < 0
}
