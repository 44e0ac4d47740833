package sql

import (
	"fmt"
	"slices"
)

// filter is an optional way to narrow a `find`.
type filter struct {
	*column
	// byPart searches inside a text.
	byPart bool
}

const (
	mostNameFilters = 2
	longestPart     = 200
)

// filters has each column that leads an index or is in a foreign key. A view has
// neither, so it gets its ids, enums and dates. A person knows a row by its name
// and not by its id, so names can be searched too.
func (r relation) filters() (filters []filter, notes []string) {
	names := 0
	for _, c := range r.shown {
		leads := func(k *key) bool { return k.columns[0] == c }
		serves := func(k *key) bool { return leads(k) && (k.kind != search || c.isArray) }
		isWholeKey := slices.ContainsFunc(r.unique, func(key []*column) bool { return len(key) == 1 && key[0] == c }) && len(r.shown) > 1
		narrowsView := r.kind == view && c.hasOrder() && (endsIn(c.name, "id") || c.choices != nil || c.family == date || c.family == instant)
		switch {
		case (c.family == text || c.family == untyped) && !c.isArray && c.choices == nil && c.refers == "" && endsIn(c.name, "name", "title") && names < mostNameFilters:
			names++
			filters = append(filters, filter{c, true})
		case isWholeKey: // Its `get` finds it.
		case c.family != document && (c.refers != "" || narrowsView || slices.ContainsFunc(r.keys, serves)):
			filters = append(filters, filter{c, false})
		case slices.ContainsFunc(r.keys, leads):
			notes = append(notes, "the index on "+c.name+" needs a search of its own kind, which no argument makes")
		}
	}
	return filters, notes
}

// conditions declares a filter's arguments. Each condition holds when its argument is not sent.
func (d draft) conditions(f filter) (all []string) {
	add := func(suffix string, t dataType, words, test string) {
		if p := d.argument(f.name+suffix, t, false, f.about("Only rows whose "+f.name+" "+words)); p != "" {
			all = append(all, "("+p+" IS NULL OR "+fmt.Sprintf(test, d.operand(f.column), p)+")")
		}
	}
	switch {
	case f.byPart:
		test := "instr(lower(%s), lower(%s)) > 0"
		if d.dialect == postgres {
			test = "strpos(lower(%s), lower(%s)) > 0"
		}
		add("_contains", dataType{family: text, size: longestPart}, "contains this text", test)
		d.Notef("no index serves a search inside %s; remove it if the table is large", f.name)
	case f.isArray:
		add("", f.dataType, "has all of these", "%s @> %s")
	case f.refers == "" && !endsIn(f.name, "id") && slices.Contains([]family{number, date, instant}, f.family):
		add("_from", f.dataType, "is at least this", "%s >= %s")
		add("_to", f.dataType, "is at most this", "%s <= %s")
	default:
		add("", f.dataType, "is this", "%s = %s")
	}
	return all
}
