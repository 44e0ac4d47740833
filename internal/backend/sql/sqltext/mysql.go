package sqltext

import "strings"

// scanMySQL reads a form that only MySQL has, if one starts here. Its strings
// are those of an sql_mode without ANSI_QUOTES and NO_BACKSLASH_ESCAPES, which
// package mysql sees to.
func (l *lexer) scanMySQL(rest string) (found bool, err error) {
	switch c := rest[0]; {
	case c == '\'' || c == '"':
		return true, l.quoted(escapeLiteral, 0)
	case c == '#':
		l.lineComment()
	case strings.HasPrefix(rest, "--") && len(rest) > 2 && !isSpaceOrControl(rest[2]):
		// Two minus signs, until the space around a placeholder makes a comment of them.
		return true, errorAt(l.pos, "MySQL starts a comment at -- only before a space; add one, or write - - to subtract")
	case strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!"):
		return true, errorAt(l.pos, "the server runs what this comment holds, if its version suits; write that as plain SQL, or remove it")
	case strings.HasPrefix(rest, "@@"):
		l.emit(symbol, "@@", 2)
	case c == '@':
		return true, errorAt(l.pos, "a user variable stays on the connection, which calls share; write :name for a value, and pass a step's result to the next with bind")
	default:
		return false, nil
	}
	return true, nil
}

func isSpaceOrControl(c byte) bool { return c <= ' ' || c == '\x7f' }

// checkMySQL refuses the statements that no rollback would undo.
func (ts tokens) checkMySQL() error {
	if first := ts[0]; first.is("CREATE", "ALTER", "DROP", "TRUNCATE", "RENAME", "GRANT", "REVOKE", "LOCK", "UNLOCK",
		"ANALYZE", "CHECK", "OPTIMIZE", "REPAIR", "FLUSH", "CACHE", "INSTALL", "UNINSTALL") {
		return errorAt(first.start, "MySQL commits the transaction at %s, so the tool's steps could not be undone together; run it in the database's own client", first.text)
	}
	for i, t := range ts {
		// A table may be named dumpfile, but no string follows its name.
		if t.is("OUTFILE", "DUMPFILE") && ts.at(i-1).is("INTO") && ts.at(i+1).kind == escapeLiteral {
			return errorAt(t.start, "INTO %s writes a file on the database's host; remove it, and let the tool return the rows", t.text)
		}
	}
	return nil
}
