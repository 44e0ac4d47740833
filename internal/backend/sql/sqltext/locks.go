package sqltext

import "slices"

// readOnly keeps the functions in a PostgreSQL query from writing, to the end of
// its savepoint. The query may still lock rows, since it has begun by then.
var readOnly = first("OFFSET", "set_config('transaction_read_only', 'on', true)")

// Locks reports whether the statement has a clause such as FOR UPDATE.
func (s *Statement) Locks() bool { return s.locks }

// Unlocked is a query without its lock clauses, which a read-only transaction would refuse.
func (s *Statement) Unlocked() Template { return s.unlocked }

// Guarding is a query as it runs in a write, where it may lock rows and must change none.
func (s *Statement) Guarding() Template {
	switch s.dialect {
	case Postgres:
		return s.whole.between("SELECT * FROM (", ") AS postern_rows"+readOnly)
	case SQLite: // A write holds the whole file.
		return s.unlocked
	default:
		return s.whole
	}
}

// Locking is a query that locks the rows of this one, and is needed before
// Guarding. Its lock is exclusive, since two writes that shared it would
// deadlock on going on to change the row.
func (s *Statement) Locking() (_ Template, needed bool) {
	switch {
	case s.dialect == Postgres && s.locks:
		return s.Guarding(), true
	case s.dialect == Postgres:
		return s.whole.between("SELECT FROM (", ") AS postern_rows"+readOnly+" FOR NO KEY UPDATE"), true
	case s.dialect == MySQL && !s.locks:
		return s.whole.between("", " FOR UPDATE"), true
	default:
		return Template{}, false
	}
}

// withoutLocks blanks out each lock clause, in the text and among its tokens.
func (ts tokens) withoutLocks(text string) (tokens, string) {
	blanked := []byte(text)
	for i := 0; i < len(ts); i++ {
		if end := ts.lockEnd(i); end > i {
			for at := ts[i].start; at < ts[end-1].end; at++ {
				blanked[at] = ' '
			}
			ts = slices.Concat(ts[:i], ts[end:])
			i--
		}
	}
	return ts, string(blanked)
}

// lockEnd returns the token after the lock clause that starts at i, or else i.
func (ts tokens) lockEnd(i int) int {
	end := i
	takes := func(words ...string) bool {
		for n, word := range words {
			if !ts.at(end + n).is(word) {
				return false
			}
		}
		end += len(words)
		return true
	}
	// In substring(name FROM 1 FOR share), that is a column.
	isLock := i > 0 && ts.keyword(i, "FOR", "LOCK") && ts.inQuery(i) &&
		(takes("FOR", "UPDATE") || takes("FOR", "SHARE") || takes("FOR", "NO", "KEY", "UPDATE") || takes("FOR", "KEY", "SHARE") || takes("LOCK", "IN", "SHARE", "MODE"))
	if !isLock {
		return i
	}
	for more := takes("OF"); more; more = takes(",") || takes(".") {
		end++
	}
	if takes("WAIT") {
		end++
	}
	_ = takes("NOWAIT") || takes("SKIP", "LOCKED")
	return min(end, len(ts))
}

// inQuery reports whether token i is a query's own, and not an argument of a function.
func (ts tokens) inQuery(i int) bool {
	start := i
	for start > 0 && ts[start-1].depth >= ts[i].depth {
		start--
	}
	return start == 0 || ts[start].is("SELECT", "WITH", "TABLE") || (ts[start].is("(") && !ts.at(start-2).is("SUBSTRING", "SUBSTR", "OVERLAY"))
}
