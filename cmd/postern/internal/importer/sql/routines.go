package sql

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
	"github.com/postern-mcp/postern/internal/value"
)

// call offers a function or a procedure.
func (s *schema) call(o *object) importer.Candidate {
	c := s.candidate("", o)
	c.Summary = cmp.Or(o.comment, "Call the "+o.kind+" "+o.title()+".")
	// On MySQL the read-only proof refuses a login that may run any routine.
	c.Reads = o.onlyReads && s.dialect != mysql
	c.LeftOut = cmp.Or(c.LeftOut, s.uncallable(o))
	if slices.ContainsFunc(s.named[strings.ToLower(o.name)], func(x *object) bool { return x != o && x.isRoutine() && x.title() == o.title() }) {
		c.ID += cmp.Or(o.signature, "_"+o.kind)
	}
	c.Fill = func(to *importer.Draft) error {
		d := draft{to, s}
		if err := d.call(o); err != nil {
			return err
		}
		if o.comment == "" {
			d.Notef("it has no comment; write `does`")
		}
		if o.onlyReads && !c.Reads {
			d.Notef("it only reads, but is under `write`: a read login on MySQL may not run a function. A view that calls it can be a read")
			d.Keys = d.Keys.With("destructive", value.Bool(false)).With("duplicates", value.Bool(false))
		}
		if o.many && !c.Reads {
			d.setKind("list")
		}
		d.grant(o, "EXECUTE")
		d.grantNeeds(o, c.Reads)
		return nil
	}
	return c
}

func (o *object) hasOutputs() bool {
	return slices.ContainsFunc(o.columns, func(c *column) bool { return c.mode == out || c.mode == inOut })
}

func (s *schema) uncallable(o *object) string {
	if s.dialect == mysql && o.hasOutputs() {
		return "it has an OUT parameter, which needs a user variable; wrap it in a procedure that selects the value"
	}
	if slices.ContainsFunc(o.columns, func(c *column) bool { return c.family == pseudo && (c.mode != result || !o.hasOutputs()) }) {
		return "the type of a parameter or of its result depends on the call; wrap it in a function with plain types"
	}
	return ""
}

func (d draft) call(o *object) error {
	name := d.qualified(o)
	if d.dialect == mysql && o.kind == function {
		name = d.quote(d.name) + "." + name // Or else a built-in function of that name would run.
	}
	var arguments []string
	outputs := 0
	for _, c := range o.columns {
		if c.mode == out || c.mode == inOut {
			outputs++
		}
		switch {
		case c.mode == out && o.kind == procedure:
			arguments = append(arguments, "NULL::"+c.declared)
			d.grantSchema(c.typeSchema)
		case c.mode != out && c.mode != result:
			arguments = append(arguments, d.parameter(o, c, len(arguments)+1))
		}
		if c.name == "" && (c.mode == out || c.mode == inOut) {
			c.name = fmt.Sprint("column", outputs) // As PostgreSQL names it.
		}
	}
	call := name + "(" + strings.Join(arguments, ", ") + ")"
	shown, notes := d.shown(o)
	if d.note(notes); outputs > 0 && len(shown) == 0 {
		return errors.New("no part of its result can be shown; " + strings.Join(notes, "; "))
	}
	if o.kind == function {
		d.selectFrom(call, o, shown)
		return nil
	}
	if d.setSQL("CALL", call); notes != nil {
		d.Keys = d.Keys.With("returns", value.Object{{Name: "fields", Value: value.Strings(namesOf(shown))}})
	}
	if d.dialect == mysql {
		d.Notef("it returns all that the procedure selects; name what a model may see under `fields`")
	}
	return nil
}

func (d draft) selectFrom(call string, o *object, shown []*column) {
	own := slices.IndexFunc(o.columns, func(c *column) bool { return c.mode == result })
	// A lone output is the function's own value, which FROM names after the alias.
	isScalar := own >= 0 && o.columns[own].family != pseudo
	name := "result"
	if isScalar && len(shown) == 1 {
		name = shown[0].name
	}
	columns, alias := d.list(shown), ""
	if isScalar {
		columns, alias = d.quote(name), "AS rows ("+d.quote(name)+")"
	}
	switch {
	case isScalar && o.columns[own].family == void:
		d.setSQL("SELECT true AS done FROM", call)
	case o.many && o.column("ordinality") == nil: // The function's own order is kept.
		d.setSQL("SELECT", columns, "FROM", call, "WITH ORDINALITY", alias, "ORDER BY ordinality")
	case isScalar && !o.many:
		d.setSQL("SELECT", call, "AS", columns)
	default:
		d.setSQL("SELECT", columns, "FROM", call, alias)
	}
	if !o.many && o.onlyReads && d.dialect != mysql {
		d.setKind("one")
	}
}

// parameter declares an argument, and returns the SQL that passes it on.
func (d draft) parameter(o *object, c *column, position int) string {
	name := cmp.Or(c.name, fmt.Sprint("argument_", position))
	p := importer.Param{Name: name, Required: true, Description: "The " + o.kind + "'s " + name + "."}
	schema := c.jsonSchema()
	if o.looksSecret(c) {
		schema = schema.With("format", value.String("password"))
	}
	switch {
	case c.fallback == "":
	case strings.Contains(c.fallback, "${") || d.flaw(c.fallback) != "":
		d.Notef("%s is required, since a catalog's SQL cannot hold its default", name)
	default:
		p.Required, p.Description = false, p.Description+" Default: "+importer.Plain(c.fallback, longestText)+"."
	}
	passed := cmp.Or(d.declare(p, c.dataType, schema), "NULL")
	switch {
	case d.dialect == postgres: // The cast picks among functions of one name.
		passed += "::" + c.declared
		d.grantSchema(c.typeSchema)
	case c.family == binary:
		passed = "unhex(substr(" + passed + ", 3))"
	}
	if !p.Required {
		passed = "coalesce(" + passed + ", " + c.fallback + ")::" + c.declared
	}
	if c.mode == variadic {
		passed = "VARIADIC " + passed
	}
	return passed
}
