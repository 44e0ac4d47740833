package sqltext

import (
	"fmt"
	"slices"
	"strings"
)

// Place is what is known of a slot's value before it is bound.
type Place struct {
	// Column names, in upper case, what the value is compared with or stored in, if the text shows that.
	Column string
	// Position counts from 1 the column that an INSERT without a list of columns stores it in.
	Position int
	// Owners has, in upper case, each word that could name that column's table.
	Owners []string
	// Searches is set if the value is only looked for, so that nothing is computed from it.
	Searches bool
	// Relation is how the column must stand to the value, if they are compared.
	Relation Relation
	// Operand is the column as it is written, if the slot ends a whole condition that can be followed by AND and another.
	Operand string
	Origin
}

// Equates reports whether the value is tested for being equal to the column, or not.
func (p Place) Equates() bool { return p.Relation == Equal || p.Relation == Unequal }

// Relation is a comparison, whether or not it is strict.
type Relation byte

// The relations. The zero value is any other.
const (
	Equal Relation = iota + 1
	Unequal
	Below
	Above
	// Between is for an upper bound whose lower bound is the slot before.
	Between
)

var relations = map[string]Relation{"=": Equal, "==": Equal, "<=>": Equal, "<>": Unequal, "!=": Unequal, "<": Below, "<=": Below, ">": Above, ">=": Above}

// Origin is what a catalog says of a parameter.
type Origin struct {
	// Own is set if no argument of the call has a part in the value.
	Own bool
	// Instant is set if it is declared to be a date-time, or a list of them.
	Instant bool
}

// PlaceOf returns the place of slot i.
func (t Template) PlaceOf(i int) Place {
	if i >= len(t.places) {
		return Place{Origin: Origin{Own: true}} // Postern added the slot.
	}
	return t.places[i]
}

// Tables is where a statement's columns may be. It errs towards more.
type Tables struct {
	// Names has, in upper case, each word that could name a table.
	Names []string
	// Schemas has each that qualifies a table, as it is written.
	Schemas []string
	// Key is equal where the other two are.
	Key string
}

// Tables returns those of the template's statement.
func (t Template) Tables() Tables { return t.tables }

// SetOrigins must come before the statement is shared.
func (s *Statement) SetOrigins(of func(parameter string) Origin) {
	for _, t := range []Template{s.whole, s.unordered, s.unlocked, s.counting} {
		for i := range t.places {
			t.places[i].Origin = of(t.Slots[i].Name)
		}
	}
}

// sentence is a statement's tokens with their text.
type sentence struct {
	tokens
	text string
}

func (s sentence) nameAt(i int) string {
	if t := s.at(i); t.kind == word || t.kind == quotedName {
		return strings.ToUpper(t.name(s.text))
	}
	return ""
}

func (s sentence) tables() (t Tables) {
	for i, token := range s.tokens {
		name := s.nameAt(i)
		if name == "" {
			continue
		}
		t.Names = append(t.Names, name)
		if s.at(i-1).is("FROM", "JOIN", "INTO", "UPDATE") && s.at(i+1).is(".") {
			t.Schemas = append(t.Schemas, strings.Trim(s.text[token.start:token.end], "`\""))
		}
	}
	slices.Sort(t.Names)
	slices.Sort(t.Schemas)
	t.Names, t.Schemas = slices.Compact(t.Names), slices.Compact(t.Schemas)
	t.Key = fmt.Sprintf("%q%q", t.Names, t.Schemas)
	return t
}

// placeOf takes the tokens of a slot, or of an expression that yields its value.
func (s sentence) placeOf(use Use, first, last int) Place {
	before, after := s.at(first-1), s.at(last+1)
	switch {
	case use == NullTest:
		return Place{Searches: true}
	case use.IsList():
		return s.comparedWith(first-1, Equal)
	case before.compares():
		left, operator := first-1, ""
		for ; s.at(left).compares(); left-- {
			operator = s.at(left).text + operator
		}
		if use == Arithmetic || s.assigns(left) {
			return s.column(left, false)
		}
		place := s.comparedWith(left, relations[operator])
		place.Operand = s.operand(left, first, last)
		return place
	case before.is("BETWEEN", "IS"):
		return s.comparedWith(first-2, 0)
	case before.is("AND") && s.at(first-2).kind == parameter && s.at(first-3).is("BETWEEN"):
		place := s.comparedWith(first-4, Between)
		place.Operand = s.operand(first-4, first, last)
		return place
	case before.is("AND") && s.at(s.earlier(first-1, "BETWEEN", "AND")).is("BETWEEN"):
		return s.comparedWith(s.earlier(first-1, "BETWEEN")-1, 0)
	case after.compares() || after.is("BETWEEN"):
		right, operator := last+2, after.text
		for ; s.at(right).compares(); right++ {
			operator += s.at(right).text
		}
		for s.at(right).is(".") || s.at(right+1).is(".") {
			right++
		}
		place := s.column(right, use != Arithmetic)
		if relation := relations[operator]; place.Searches && (relation == Equal || relation == Unequal) && !s.at(right+1).is("(") {
			place.Relation = relation
		}
		return place
	case s.inPattern(first):
		return Place{Searches: true}
	case before.is("(", ",", "SELECT") && (after.kind != symbol || after.is(")", ",")):
		return s.placeInList(first)
	default:
		return Place{}
	}
}

func (t token) compares() bool { return t.is("=", "<", ">", "!") }

func (s sentence) comparedWith(i int, relation Relation) Place {
	if s.at(i).is("NOT") {
		i--
	}
	place := s.column(i, true)
	place.Relation = relation
	return place
}

func (s sentence) column(i int, searches bool) Place {
	if s.at(i - 1).is(".") {
		return Place{Column: s.nameAt(i), Owners: s.aliased(s.nameAt(i - 2)), Searches: searches}
	}
	return Place{Column: s.nameAt(i), Owners: s.sources(i), Searches: searches}
}

// aliased returns a qualifier, and each word that it may be an alias of.
func (s sentence) aliased(qualifier string) []string {
	names := []string{qualifier}
	for i := range s.tokens {
		if s.nameAt(i) != qualifier || s.at(i+1).is(".") {
			continue
		}
		if s.at(i - 1).is("AS") {
			i--
		}
		names = append(names, s.nameAt(i-1))
	}
	return names
}

// sources returns the words among the tables of the innermost query that holds token i.
func (s sentence) sources(i int) (names []string) {
	depth := s.at(i).depth
	for i > 0 && (s.at(i).depth > depth || !s.keyword(i, "SELECT", "UPDATE", "DELETE")) {
		i--
		depth = min(depth, s.at(i).depth)
	}
	for among := s.at(i).is("UPDATE"); i+1 < len(s.tokens) && s.at(i+1).depth >= depth; {
		switch i++; {
		case s.at(i).depth > depth:
		case s.keyword(i, "SELECT", "SET", "WHERE"):
			return names
		case among:
			names = append(names, s.nameAt(i))
		default:
			among = s.keyword(i, "FROM")
		}
	}
	return names
}

// operand returns the column that ends at left, if nothing else has a part in its comparison with a parameter.
func (s sentence) operand(left, first, last int) string {
	start := left
	for s.at(start - 1).is(".") {
		start -= 2
	}
	before, after := s.at(start-1), s.at(last+1)
	opens := before.is("WHERE", "ON", "OR", "(") || before.is("AND") && !s.at(s.earlier(start-1, "BETWEEN", "AND")).is("BETWEEN")
	ends := after.kind == none || after.is(")", "AND", "OR", "GROUP", "ORDER", "LIMIT", "RETURNING", "JOIN", "WHERE", "UNION")
	if first != last || !opens || !ends || s.nameAt(left) == "" || s.nameAt(start) == "" {
		return ""
	}
	return s.text[s.at(start).start:s.at(left).end]
}

// earlier returns the nearest of the keywords before token i, or else where its brackets open.
func (s sentence) earlier(i int, keywords ...string) int {
	for depth := s.at(i).depth; i >= 0; {
		if i--; s.at(i).depth < depth || s.at(i).depth == depth && s.keyword(i, keywords...) {
			break
		}
	}
	return i
}

// assigns reports whether the column at i is one of those after SET, or after ON DUPLICATE KEY UPDATE.
func (s sentence) assigns(i int) bool {
	for s.at(i - 1).is(".") {
		i -= 2
	}
	return s.at(i-1).is("SET", "UPDATE", ",") && s.at(s.earlier(i, "SET", "UPDATE", "WHERE", "SELECT", "RETURNING")).is("SET", "UPDATE")
}

// inPattern finds the value of LIKE '%' || :name, of LIKE concat('%', :name), and of = lower(:name).
func (s sentence) inPattern(i int) bool {
	if s.at(i-2).is("LOWER", "UPPER") && s.at(i-3).compares() {
		return !s.assigns(i - 4)
	}
	for i--; s.at(i).kind == literal || s.at(i).kind == escapeLiteral || s.at(i).is("|", ",", "(", "CONCAT", "LOWER", "UPPER"); {
		i--
	}
	return s.at(i).is("LIKE", "ILIKE")
}

// placeInList takes a value that is a whole item between brackets, or after SELECT.
func (s sentence) placeInList(item int) Place {
	open, position := item-1, 1
	for depth := s.at(item).depth; open >= 0 && s.at(open).depth >= depth; open-- {
		if s.at(open).depth == depth && s.at(open).is("SELECT") {
			return s.inserted(open, position)
		}
		if s.at(open).depth == depth && s.at(open).is(",") {
			position++
		}
	}
	before := s.at(open - 1)
	switch {
	case open < 0:
		return Place{}
	case before.is("COALESCE", "IFNULL", "NULLIF", "GREATEST", "LEAST"):
		return s.placeOf(Plain, open-1, open+len(s.inside(open))+1)
	case before.is("IN"):
		return s.comparedWith(open-2, Equal)
	case before.compares(): // (at, id) > (:at, :id)
		left := open - 1
		for s.at(left).compares() {
			left--
		}
		return s.column(s.listed(left, position), !s.assigns(left))
	}
	for s.at(open-1).is(",") && s.at(open-2).is(")") { // VALUES (1), (:n)
		open = s.opening(open - 2)
	}
	if s.at(open-1).is("VALUES", "VALUE") {
		return s.inserted(open-1, position)
	}
	return Place{}
}

// inserted takes the VALUES or SELECT that may follow INSERT INTO and its table.
func (s sentence) inserted(source, position int) Place {
	switch {
	case s.verb().is("INSERT", "REPLACE") && s.at(source).depth == 0 && s.at(source-1).is(")"):
		return Place{Column: s.nameAt(s.listed(source-1, position)), Owners: []string{s.nameAt(s.opening(source-1) - 1)}}
	case s.verb().is("INSERT", "REPLACE") && s.at(source).depth == 0:
		return Place{Position: position, Owners: []string{s.nameAt(source - 1)}}
	default:
		return Place{}
	}
}

// listed returns the token that ends the column at a position in the list that closes at end. A lone column is its own list.
func (s sentence) listed(end, position int) int {
	if !s.at(end).is(")") {
		return end
	}
	for i := s.opening(end) + 1; i <= end; i++ {
		if i == end || s.at(i).is(",") && s.at(i).depth == s.at(end).depth+1 {
			if position--; position == 0 {
				return i - 1
			}
		}
	}
	return end
}

// opening returns the bracket that the one at i closes.
func (s sentence) opening(i int) int {
	depth := s.at(i).depth
	for i--; s.at(i).depth > depth; {
		i--
	}
	return i
}
