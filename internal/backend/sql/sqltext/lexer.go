package sqltext

import (
	"strings"
	"unicode/utf8"
)

const spaces = " \t\r\n\f\v"

type lexer struct {
	syntax
	text   string
	pos    int
	tokens tokens
	// open holds the index in tokens of each bracket that is not yet closed.
	open []int
}

func lex(rules syntax, text string) (tokens, error) {
	if at := strings.IndexByte(text, 0); at >= 0 {
		return nil, errorAt(at, "the SQL holds a NUL character; remove it")
	}
	l := lexer{syntax: rules, text: text}
	for l.pos < len(text) {
		if err := l.next(); err != nil {
			return nil, err
		}
	}
	if len(l.open) > 0 {
		bracket := l.tokens[l.open[len(l.open)-1]]
		return nil, errorAt(bracket.start, "this %s is never closed; close it or remove it", bracket.text)
	}
	return l.tokens, nil
}

// next reads one token, space or comment.
func (l *lexer) next() error {
	start := l.pos
	if tag := l.dollarTag(); tag != "" {
		return l.dollarString(tag)
	}
	if err := l.scan(); err != nil {
		return err
	}
	// One byte more, since a name may end in the $ of ${.
	return l.refuseExpression(start, min(l.pos+1, len(l.text)))
}

func (l *lexer) scan() error {
	rest := l.text[l.pos:]
	if l.mysqlForms {
		if found, err := l.scanMySQL(rest); found {
			return err
		}
	}
	switch c := rest[0]; {
	case strings.IndexByte(spaces, c) >= 0:
		l.pos++
	case strings.HasPrefix(rest, "--"):
		l.lineComment()
	case strings.HasPrefix(rest, "/*"):
		return l.blockComment()
	case l.escapeStrings && (strings.HasPrefix(rest, "E'") || strings.HasPrefix(rest, "e'")):
		return l.quoted(escapeLiteral, 1)
	case c == '\'' && l.last().kind == escapeLiteral:
		// A string that continues on the next line keeps its escapes.
		return l.quoted(escapeLiteral, 0)
	case c == '\'':
		return l.quoted(literal, 0)
	case strings.IndexByte(l.nameQuotes, c) >= 0:
		return l.quoted(quotedName, 0)
	case strings.IndexByte(l.placeholders, c) >= 0 && !strings.HasPrefix(rest, "${"):
		return l.refusePlaceholder()
	case c == ':':
		return l.colon()
	case startsName(c) || isDigit(c):
		l.word(rest)
	default:
		return l.punctuation(rest[:1])
	}
	return nil
}

func (l *lexer) word(rest string) {
	length := len(leadingName(rest))
	if isDigit(rest[0]) && strings.HasPrefix(rest[length:], ".") {
		length++ // The point in "1. LIMIT 5" qualifies no name.
	}
	l.emit(word, strings.ToUpper(rest[:length]), length)
}

func (l *lexer) emit(k kind, text string, length int) {
	l.tokens = append(l.tokens, token{kind: k, text: text, start: l.pos, end: l.pos + length, depth: len(l.open)})
	l.pos += length
}

func (l *lexer) last() token { return l.tokens.at(len(l.tokens) - 1) }

func (l *lexer) punctuation(mark string) error {
	if opener, closes := openerOf(mark); closes {
		if len(l.open) == 0 || !l.tokens[l.open[len(l.open)-1]].is(opener) {
			return errorAt(l.pos, "this %s has no %s to close; add one or remove it", mark, opener)
		}
		l.open = l.open[:len(l.open)-1]
	}
	l.emit(symbol, mark, 1)
	if mark == "(" || mark == "[" {
		l.open = append(l.open, len(l.tokens)-1)
	}
	return nil
}

func openerOf(mark string) (string, bool) {
	switch mark {
	case ")":
		return "(", true
	case "]":
		return "[", true
	default:
		return "", false
	}
}

// colon tells a parameter from a cast, a slice and a JSON member.
func (l *lexer) colon() error {
	after := l.text[l.pos+1:]
	switch name := leadingName(after); {
	case strings.HasPrefix(after, ":"):
		l.emit(symbol, "::", 2)
	case name == "" || l.last().kind == literal || l.inSlice():
		l.emit(symbol, ":", 1)
	case startsName(name[0]):
		l.emit(parameter, name, 1+len(name))
	case l.inSubscript():
		l.emit(symbol, ":", 1)
	default:
		return l.refusePlaceholder()
	}
	return nil
}

// inSlice reports whether a colon here follows a slice's lower bound.
func (l *lexer) inSlice() bool {
	last := l.last()
	endsOperand := last.kind != symbol || last.is(")", "]")
	return l.inSubscript() && endsOperand && !last.is("CASE", "WHEN", "THEN", "ELSE", "AND", "OR")
}

// inSubscript tells the brackets of tags[1] from those of ARRAY[[1], [2]].
func (l *lexer) inSubscript() bool {
	if len(l.open) == 0 {
		return false
	}
	bracket := l.open[len(l.open)-1]
	return l.tokens[bracket].is("[") && !l.tokens.at(bracket-1).is("ARRAY", "[", ",")
}

func (l *lexer) refusePlaceholder() error {
	placeholder := l.text[l.pos:l.pos+1] + leadingName(l.text[l.pos+1:])
	return errorAt(l.pos, "%s is not a parameter that Postern binds; write :name, where name is an argument or a bind entry", placeholder)
}

func (l *lexer) refuseExpression(start, end int) error {
	if at := strings.Index(l.text[start:end], "${"); at >= 0 {
		return errorAt(start+at, "SQL takes no ${…}, since values are never pasted into it; give the expression a name under bind, and write :name outside any quotes")
	}
	return nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func startsName(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= utf8.RuneSelf
}

func leadingName(text string) string {
	n := 0
	for n < len(text) && (startsName(text[n]) || isDigit(text[n]) || text[n] == '$') {
		n++
	}
	return text[:n]
}
