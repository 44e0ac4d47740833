package sqltext

import (
	"slices"
	"strings"
)

// Mention is a name in a statement, and a privilege that the statement may need on it.
type Mention struct{ Action, Schema, Name string }

// Mentions is for a database that does not say what a statement needs. It errs
// towards more: any word may be a table or a routine. Bare names are in upper case.
func (s *Statement) Mentions() []Mention {
	text, ts := s.tokens()
	verb, first, last := ts.targets()
	var all []Mention
	for i, t := range ts {
		if t.kind != word && t.kind != quotedName {
			continue
		}
		actions := []string{"SELECT", "EXECUTE"}
		if first < i && i < last {
			actions = append(actions, verb...)
		}
		var schema string
		if ts.at(i - 1).is(".") {
			schema = ts.at(i - 2).name(text)
		}
		for _, action := range actions {
			all = append(all, Mention{action, schema, t.name(text)})
		}
	}
	return all
}

// targets returns what a statement does to rows, and the tokens between which it names their tables.
func (ts tokens) targets() (actions []string, first, last int) {
	verb := ts.verb()
	first = slices.Index(ts, verb)
	until := func(words ...string) int {
		for i := first + 1; i < len(ts); i++ {
			if ts[i].depth == 0 && ts.keyword(i, words...) {
				return i
			}
		}
		return len(ts)
	}
	source := []string{"SET", "VALUE", "VALUES", "SELECT", "WITH", "TABLE"}
	switch {
	case verb.is("INSERT") && ts.outermost("DUPLICATE") >= 0:
		return []string{"INSERT", "UPDATE"}, first, until(source...)
	case verb.is("INSERT"):
		return []string{"INSERT"}, first, until(source...)
	case verb.is("REPLACE"):
		return []string{"INSERT", "DELETE"}, first, until(source...)
	case verb.is("UPDATE"):
		return []string{"UPDATE"}, first, until("SET")
	case verb.is("DELETE"):
		return []string{"DELETE"}, first, until("WHERE")
	case ts.outermost("UPDATE") >= 0: // FOR UPDATE
		return []string{"UPDATE"}, -1, len(ts)
	default:
		return nil, 0, 0
	}
}

// Functions names, in upper case, each word that the statement may be calling as a function.
func (s *Statement) Functions() (names []string) {
	text, ts := s.tokens()
	for i, t := range ts {
		if (t.kind == word || t.kind == quotedName) && ts.at(i+1).is("(") {
			names = append(names, strings.ToUpper(t.name(text)))
		}
	}
	return names
}

func (s *Statement) tokens() (text string, _ tokens) {
	rules, _ := s.dialect.syntax()
	text = s.whole.Render(func(int) string { return "NULL" })
	ts, _ := lex(rules, text) // It was read once already.
	return text, ts
}

func (t token) name(text string) string {
	if t.kind == quotedName {
		return text[t.start+1 : t.end-1]
	}
	return t.text
}
