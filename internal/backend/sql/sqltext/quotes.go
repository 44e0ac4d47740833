package sqltext

import "strings"

func (l *lexer) lineComment() {
	length := strings.IndexAny(l.text[l.pos:], l.lineEnds)
	if length < 0 {
		length = len(l.text) - l.pos
	}
	l.pos += length
}

func (l *lexer) blockComment() error {
	depth := 1
	for i := l.pos + 2; i+1 < len(l.text); i++ {
		switch pair := l.text[i : i+2]; {
		case pair == "/*" && l.nestedComments:
			depth++
			i++
		case pair == "*/":
			i++
			if depth--; depth == 0 {
				l.pos = i + 1
				return nil
			}
		}
	}
	return errorAt(l.pos, "this comment is never closed; end it with */")
}

// quoted reads a string or a name whose opening quote follows a prefix.
func (l *lexer) quoted(k kind, prefix int) error {
	closer, doubles := l.text[l.pos+prefix], true
	if closer == '[' {
		closer, doubles = ']', false
	}
	for i := l.pos + prefix + 1; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '\\' && k == escapeLiteral:
			i++
		case c == closer && doubles && i+1 < len(l.text) && l.text[i+1] == closer:
			i++
		case c == closer:
			l.emit(k, "", i+1-l.pos)
			return nil
		}
	}
	if k == quotedName {
		return errorAt(l.pos, "this quoted name is never closed; end it with %c", closer)
	}
	return errorAt(l.pos, "this string is never closed; end it with %c, and write a quote inside it as %[1]c%[1]c", closer)
}

// dollarTag returns the $tag$ that opens a string here, if one does.
func (l *lexer) dollarTag() string {
	rest := l.text[l.pos:]
	if !l.dollarStrings || rest[0] != '$' {
		return ""
	}
	tag, _, closed := strings.Cut(leadingName(rest[1:]), "$")
	if !closed || tag != "" && isDigit(tag[0]) {
		return ""
	}
	return rest[:len(tag)+2]
}

func (l *lexer) dollarString(tag string) error {
	inside := l.pos + len(tag)
	length := strings.Index(l.text[inside:], tag)
	if length < 0 {
		return errorAt(l.pos, "this string is never closed; end it with %s", tag)
	}
	l.emit(literal, "", length+2*len(tag))
	// The tag is left out, so that $${"a": 1}$$ is the JSON that it seems.
	return l.refuseExpression(inside, inside+length)
}
