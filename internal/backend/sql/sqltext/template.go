package sqltext

import (
	"slices"
	"strconv"
	"strings"
)

// Template is SQL with gaps for a dialect's placeholders. Slot i lies between
// Text[i] and Text[i+1].
type Template struct {
	Text  []string
	Slots []Slot

	places []Place
	tables Tables
}

// Slot is the gap that a parameter leaves.
type Slot struct {
	Name string
	Use  Use
}

// Use is what a statement does with a parameter, where that affects binding.
type Use byte

// The uses of a parameter.
const (
	Plain      Use = iota
	NullTest       // :name IS NULL, or IS NOT NULL
	Arithmetic     // beside +, -, * or /
	In             // the slot stands for all of IN (:name)
	NotIn          // the slot stands for all of NOT IN (:name)
	Time           // CAST(:name AS DATETIME)
)

// IsList reports whether the parameter is a list to search.
func (u Use) IsList() bool { return u == In || u == NotIn }

// OffsetSlot names the slot for the rows that a page skips. No parameter can
// have this name.
const OffsetSlot = "page offset"

// Render fills each slot with what placeholder returns for its index.
func (t Template) Render(placeholder func(slot int) string) string {
	var sql strings.Builder
	for i := range t.Slots {
		// The spaces keep a placeholder from joining the word beside it.
		sql.WriteString(t.Text[i] + " " + placeholder(i) + " ")
	}
	sql.WriteString(t.Text[len(t.Slots)])
	return sql.String()
}

// Whole is the statement as it was written.
func (s *Statement) Whole() Template { return s.whole }

// Pageable reports whether Page keeps the statement's order and columns. A
// MySQL subquery promises neither, so there it must take a LIMIT itself.
func (s *Statement) Pageable() bool { return s.takesLimit || s.dialect != MySQL }

// Page yields at most limit rows, and if skips, only those after OffsetSlot.
// The limit is part of the text so that a cached plan can make use of it.
func (s *Statement) Page(limit int64, skips bool) Template {
	before, after := "", " LIMIT "+strconv.FormatInt(limit, 10)
	if !s.takesLimit {
		before, after = "SELECT * FROM (", ") AS postern_rows"+after
	}
	if !skips {
		return s.whole.between(before, after)
	}
	page := s.whole.between(before, after+" OFFSET")
	page.Text, page.Slots = append(page.Text, ""), append(slices.Clip(page.Slots), Slot{Name: OffsetSlot})
	return page
}

func (t Template) between(before, after string) Template {
	t.Text = slices.Clone(t.Text)
	t.Text[0] = before + t.Text[0]
	t.Text[len(t.Text)-1] += after
	return t
}

// template cuts text at its parameters. It ends with the last token, so that
// no comment can swallow what is appended.
func (ts tokens) template(text string) Template {
	s := sentence{ts, text}
	t := Template{tables: s.tables()}
	from := ts[0].start
	for i := range ts {
		if ts[i].kind != parameter {
			continue
		}
		use, first, last := ts.useOf(i)
		t.Text = append(t.Text, text[from:ts[first].start])
		t.Slots = append(t.Slots, Slot{Name: ts[i].text, Use: use})
		t.places = append(t.places, s.placeOf(use, first, last))
		from = ts[last].end
	}
	t.Text = append(t.Text, text[from:ts[len(ts)-1].end])
	return t
}

// useOf returns the use of parameter i, and the tokens that its slot replaces.
func (ts tokens) useOf(i int) (use Use, first, last int) {
	before, after := ts.at(i-1), ts.at(i+1)
	inList := ts.at(i-2).is("IN") && before.is("(") && after.is(")")
	switch {
	case inList && ts.at(i-3).is("NOT"):
		return NotIn, i - 3, i + 1
	case inList:
		return In, i - 2, i + 1
	case ts.at(i-2).is("CAST") && after.is("AS") && ts.at(i+2).is("DATETIME"):
		return Time, i, i
	case before.is("+", "-", "*", "/") || after.is("+", "-", "*", "/"):
		return Arithmetic, i, i
	case before.kind == symbol && !before.is("(", ","):
		// An operator binds tighter than IS, and gives the parameter a type.
		return Plain, i, i
	case after.is("IS") && (ts.at(i+2).is("NULL") || ts.at(i+2).is("NOT") && ts.at(i+3).is("NULL")):
		return NullTest, i, i
	default:
		return Plain, i, i
	}
}
