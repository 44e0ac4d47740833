package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
)

// relation is a table or a view, as its tools see it.
type relation struct {
	*object
	shown []*column
	notes []string
	// unique holds the columns of each key that a caller can give, the primary one first.
	unique [][]*column
}

// reads offers a `get` for each unique key, and one `find`.
func (s *schema) reads(o *object) []importer.Candidate {
	r := relation{object: o}
	r.shown, r.notes = s.shown(o)
	for _, k := range o.keys {
		isHidden := func(c *column) bool { return !slices.Contains(r.shown, c) }
		isSame := func(other []*column) bool { return slices.Equal(other, k.columns) }
		switch {
		case slices.Contains(k.columns, nil):
			r.notes = append(r.notes, "the index "+k.name+" is on an expression, which no argument searches")
		case !k.isUnique() || slices.ContainsFunc(k.columns, isHidden):
		case k.kind == primary:
			r.unique = slices.Insert(slices.DeleteFunc(r.unique, isSame), 0, k.columns)
		case !slices.ContainsFunc(r.unique, isSame):
			r.unique = append(r.unique, k.columns)
		}
	}
	var all []importer.Candidate
	for i, key := range r.unique {
		if len(key) == len(r.shown) { // It could only echo its arguments.
			continue
		}
		c := s.read("get_", r, fmt.Sprintf("Get one row of %s by its %s.", o.title(), strings.Join(namesOf(key), " and ")), func(d draft) { d.get(r, key) })
		if i > 0 {
			c.ID += "_by_" + strings.Join(namesOf(key), "_and_")
		}
		all = append(all, c)
	}
	filters, unused := r.filters()
	does := "List the rows of " + o.title() + "."
	if len(filters) > 0 {
		var names []string
		for _, f := range filters {
			names = append(names, f.name)
		}
		does = fmt.Sprintf("Find rows of %s by %s.", o.title(), strings.Join(names, ", "))
	}
	return append(all, s.read("find_", r, does, func(d draft) { d.find(r, filters); d.note(unused) }))
}

func (s *schema) read(verb string, r relation, does string, fill func(draft)) importer.Candidate {
	c := s.candidate(verb, r.object)
	c.Reads, c.Summary = true, described(does, r.comment)
	if len(r.shown) == 0 {
		c.LeftOut = cmp.Or(c.LeftOut, "it has no column that can be shown; "+strings.Join(r.notes, "; "))
	}
	c.Fill = func(to *importer.Draft) error {
		d := draft{to, s}
		fill(d)
		d.note(r.notes)
		d.grant(r.object, "SELECT ("+s.list(r.shown)+")")
		d.grantNeeds(r.object, true)
		return nil
	}
	return c
}

func (d draft) get(r relation, key []*column) {
	var conditions []string
	for _, c := range key {
		conditions = append(conditions, d.operand(c)+" = "+d.argument(c.name, c.dataType, true, c.about("The row's "+c.name)))
	}
	d.setSQL("SELECT", d.list(r.shown), "FROM", d.qualified(r.object), "WHERE", strings.Join(conditions, " AND "))
	d.setKind("one")
}

func (d draft) find(r relation, filters []filter) {
	var conditions []string
	for _, f := range filters {
		conditions = append(conditions, d.conditions(f)...)
	}
	order := slices.DeleteFunc(slices.Clone(r.shown), func(c *column) bool { return !c.hasOrder() })
	if len(r.unique) > 0 {
		order = r.unique[0]
	} else {
		d.Notef("it has no key to show, so it is ordered by each column that can be; put what matters first")
	}
	d.setSQL("SELECT", d.list(r.shown), "FROM", d.qualified(r.object), clause("WHERE", strings.Join(conditions, " AND ")), clause("ORDER BY", d.list(order)))
}

func clause(keyword, body string) string {
	if body == "" {
		return ""
	}
	return keyword + " " + body
}

func (d dialect) operand(c *column) string {
	if c.comparedAs != "" {
		return d.quote(c.name) + "::" + c.comparedAs
	}
	return d.quote(c.name)
}

// about ends a sentence on the column with what it refers to, and adds its comment.
func (c *column) about(sentence string) string {
	if c.refers != "" {
		sentence += ": " + c.refers
	}
	return described(sentence+".", c.comment)
}
