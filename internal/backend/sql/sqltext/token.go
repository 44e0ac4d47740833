package sqltext

import "slices"

type kind int

const (
	none kind = iota
	word      // a keyword, a bare name or a number
	quotedName
	literal
	escapeLiteral
	parameter
	symbol
)

type token struct {
	kind kind
	// text is a word in upper case, a symbol, or a parameter's name.
	text       string
	start, end int
	// depth counts the brackets around the token.
	depth int
}

// is reports whether t is one of the words or symbols.
func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == symbol) && slices.Contains(texts, t.text)
}

// tokens is a text without its spaces and comments.
type tokens []token

// at returns the zero token beyond either end.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// keyword reports whether token i is one of the words, and not a column or a
// label that is spelled the same.
func (ts tokens) keyword(i int, words ...string) bool {
	labels := ts.at(i-1).is("AS") && !ts.at(i-2).is(".", "AS")
	return ts.at(i).is(words...) && !ts.at(i-1).is(".") && !labels
}

// outermost returns the first of the keywords outside all brackets, or -1.
func (ts tokens) outermost(words ...string) int {
	for i, t := range ts {
		if t.depth == ts[0].depth && ts.keyword(i, words...) {
			return i
		}
	}
	return -1
}

// inside returns the tokens between the bracket at open and the one that closes it.
func (ts tokens) inside(open int) tokens {
	length := slices.IndexFunc(ts[open+1:], func(t token) bool { return t.depth == ts[open].depth })
	return ts[open+1 : open+1+length]
}
