package sql

import (
	"regexp"
	"slices"
	"strings"
)

// token is a word, a mark, or a name or a string without its quotes.
type token struct {
	text               string
	isString, isQuoted bool
}

type tokens []token

const (
	comments = `--[^\n]*|/\*.*?\*/`
	words    = `'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|[\w$[:^ascii:]]+|\S`
)

var tokenPatterns = map[dialect]*regexp.Regexp{
	postgres: regexp.MustCompile(`(?s)` + comments + `|` + words),
	mysql:    regexp.MustCompile(`(?s)` + comments + `|#[^\n]*|'(?:[^'\\]|''|\\.)*'|` + words),
	sqlite:   regexp.MustCompile(`(?s)` + comments + `|\[[^\]]*\]|` + words),
}

// tokens splits a schema's own SQL. Unlike a catalog's, that may be in any
// language and hold many statements, so nothing is refused.
func (d dialect) tokens(code string) (all tokens) {
	for _, found := range tokenPatterns[d].FindAllString(code, -1) {
		switch first := found[:1]; {
		case len(found) == 1:
			all = append(all, token{text: found})
		case strings.Contains("-/#", first):
		case first == "[":
			all = append(all, token{text: found[1 : len(found)-1], isQuoted: true})
		case strings.Contains("'\"`", first):
			all = append(all, token{text: strings.ReplaceAll(found[1:len(found)-1], first+first, first), isString: first == "'", isQuoted: true})
		default:
			all = append(all, token{text: found})
		}
	}
	return all
}

func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// is reports whether the token is one of these keywords or marks.
func (t token) is(words ...string) bool {
	return !t.isQuoted && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, t.text) })
}
