package sql

import (
	"slices"
	"strings"
)

// grant adds what stands between GRANT and TO.
func (d draft) grant(o *object, privilege string) {
	target := d.qualified(o)
	switch {
	case d.dialect == mysql && o.isRoutine():
		target = strings.ToUpper(o.kind) + " " + d.quote(d.name) + "." + target
	case d.dialect == mysql:
		target = d.quote(d.name) + "." + target
	case o.isRoutine():
		target = "ROUTINE " + target + o.signature
	}
	d.grantSchema(o.schema)
	d.Grants = append(d.Grants, privilege+" ON "+target)
	if o.rowSecurity {
		d.Notef("%s has row security, so a new login sees none of its rows until a policy lets it", o.title())
	}
}

func (d draft) grantSchema(name string) {
	if name != "" {
		d.Grants = append(d.Grants, "USAGE ON SCHEMA "+d.quote(name))
	}
}

// needs gathers what the code behind a tool does under the tool's login. No database
// records that for a routine's body, so it is guessed from the names in the text.
type needs struct {
	draft
	onlyReads bool
	seen      map[*object]bool
	guessed   []string
}

func (d draft) grantNeeds(o *object, onlyReads bool) {
	n := needs{draft: d, onlyReads: onlyReads, seen: map[*object]bool{}}
	n.follow(o)
	if len(n.guessed) > 0 {
		d.Notef("its code runs under the tool's login, whose grants are guessed from the text: %s", strings.Join(n.guessed, ", "))
	} else if o.asCaller && !o.onlyReads {
		d.Notef("its code runs under the tool's login, and names no table; grant that login whatever else it uses")
	}
}

func (n *needs) follow(o *object) {
	if n.seen[o] {
		return
	}
	n.seen[o] = true
	all := n.tokens(o.code)
	// last is the table that a later FOR UPDATE or DO UPDATE is about, and inserted that of the last INSERT.
	var last, inserted []*object
	for i, t := range all {
		before := i - 1
		if all.at(before).is(".") {
			before -= 2
		}
		if all.at(before).is("ONLY", "TABLE") {
			before--
		}
		tables, routines := n.mentioned(all, i)
		if all.at(i+1).is("(") || all.at(before).is("CALL") {
			n.use(routines, "EXECUTE", true)
		}
		switch lead, earlier := all.at(before), all.at(before-1); {
		case t.is("UPDATE", "SHARE") && all.at(i-1).is("FOR", "KEY") && !all.at(i-2).is("DUPLICATE"):
			n.use(last, "UPDATE", o.asCaller)
		case t.is("UPDATE") && all.at(i-1).is("DO", "KEY") && !lead.is("FOR"):
			n.use(inserted, "SELECT, UPDATE", o.asCaller)
		case t.is("RETURNING", "CONFLICT"):
			n.use(inserted, "SELECT", o.asCaller)
		case tables == nil:
		case lead.is("INTO") && earlier.is("MERGE", "REPLACE"):
			n.use(tables, "SELECT, INSERT, UPDATE, DELETE", o.asCaller)
		case lead.is("INTO") && earlier.is("INSERT", "IGNORE"):
			inserted = tables
			n.use(tables, "INSERT", o.asCaller)
		case lead.is("UPDATE") && !earlier.is("KEY"):
			inserted = nil
			n.use(tables, "SELECT, UPDATE", o.asCaller)
		case lead.is("FROM") && earlier.is("DELETE"):
			inserted = nil
			n.use(tables, "SELECT, DELETE", o.asCaller)
		case lead.is("TRUNCATE") && n.dialect == postgres:
			n.use(tables, "TRUNCATE", o.asCaller)
		case all.inFrom(before):
			last = tables
			n.use(tables, "SELECT", o.asCaller)
		}
	}
}

// inFrom reports whether the token at i is one after which a FROM clause has a table.
func (ts tokens) inFrom(i int) bool {
	const farthest = 200
	for ts.at(i).is("(") {
		i--
	}
	if !ts.at(i).is(",") {
		return ts.at(i).is("FROM", "JOIN", "USING")
	}
	for at := i; at > i-farthest && !ts.at(at).is(";", "SELECT", "SET", "BY", "VALUES", "WHERE", "INTO", "RETURNING"); at-- {
		if ts.at(at).is("FROM", "USING") {
			return true
		}
	}
	return false
}

// mentioned returns the objects that the token at i may name.
func (n *needs) mentioned(all tokens, i int) (tables, routines []*object) {
	if all[i].isString || all.at(i+1).is(".") {
		return nil, nil
	}
	spells := func(t token, name string) bool {
		if n.dialect == postgres && !t.isQuoted {
			return strings.ToLower(t.text) == name
		}
		return t.text == name || n.dialect == mysql && strings.EqualFold(t.text, name)
	}
	found := slices.DeleteFunc(slices.Clone(n.named[strings.ToLower(all[i].text)]), func(o *object) bool {
		schema := o.schema
		if n.dialect == mysql {
			schema = n.name
		}
		return !spells(all[i], o.name) || all.at(i-1).is(".") && !spells(all.at(i-2), schema)
	})
	// The usual search path finds a bare name in public first.
	if isPublic := func(o *object) bool { return o.schema == "public" }; slices.ContainsFunc(found, isPublic) {
		found = slices.DeleteFunc(found, func(o *object) bool { return !isPublic(o) })
	}
	for _, o := range found {
		if o.isRoutine() {
			routines = append(routines, o)
		} else {
			tables = append(tables, o)
		}
	}
	return tables, routines
}

// use grants the privileges if they are checked against the tool's login, and goes on to the code that they set off.
// A read's login gets nothing that the read-only proof refuses.
func (n *needs) use(objects []*object, privileges string, checked bool) {
	changes := privileges != "SELECT" && privileges != "EXECUTE"
	if n.onlyReads && (changes || privileges == "EXECUTE" && n.dialect == mysql) {
		return
	}
	for _, o := range objects {
		if guess := privileges + " on " + o.title(); checked && !slices.Contains(n.guessed, guess) {
			n.guessed = append(n.guessed, guess)
			n.grant(o, privileges)
		}
		if n.follow(o); changes {
			for _, trigger := range o.triggers {
				n.follow(trigger)
			}
		}
		if strings.Contains(privileges, "INSERT") {
			for _, sequence := range o.sequences {
				n.Grants = append(n.Grants, "USAGE ON SEQUENCE "+sequence)
			}
		}
	}
}
