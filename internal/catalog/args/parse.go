package args

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/text/suggest"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Parse reads the arguments of one call. It returns the declared ones in their
// order, with their defaults, and puts the gateway's own in call.
//
// Its error is a *tool.Error that quotes no sensitive value. Beside an error
// it still returns the declared arguments that it could read, valid or not,
// and sets those of the gateway's that are valid.
func (s *Schema) Parse(raw []byte, call *tool.Call) (value.Object, error) {
	r := reading{schema: s}
	call.Sent = raw
	sent := r.decode(raw)
	for _, field := range sent {
		if r.isUnknown(field) {
			r.refuseUnknown(field.Name)
		}
	}
	sent = slices.DeleteFunc(sent, r.isUnknown)
	arguments := make(value.Object, 0, len(s.arguments))
	for _, a := range s.arguments {
		v, present, valid := r.read(a, sent)
		switch {
		case present && a.set == nil:
			arguments = append(arguments, value.Field{Name: a.Name, Value: v})
		case present && valid:
			a.set(call, v)
		}
	}
	return arguments, r.err()
}

// reading collects what is wrong with one call.
type reading struct {
	schema *Schema
	report
	// unreadable is the arguments that were sent but could not be parsed.
	unreadable map[string]bool
	// cutShort is set when some of the text was never reached, so that nothing
	// can be called missing.
	cutShort bool
}

// read returns one argument's value, whether it has one, and whether that is valid.
func (r *reading) read(a *argument, sent value.Object) (v value.Value, present, valid bool) {
	if r.unreadable[a.Name] {
		return nil, false, false
	}
	v, present = sent.Lookup(a.Name)
	if !present || r.meansAbsent(a, v) {
		if a.required() && !r.cutShort {
			r.refuse(a, nil, &fault{complaint: "is required"})
		}
		return a.fallback, a.hasDefault, true
	}
	coerced, refused := a.form.coerce(v, 1, r.schema.within)
	if refused != nil {
		r.refuse(a, v, refused)
		return v, true, false
	}
	var faults []*fault
	if refusal := a.validator.Validate(plain(coerced)); refusal != nil {
		coerced, faults = r.readBlanks(a, coerced, refusal)
	}
	r.refuse(a, coerced, faults...)
	return coerced, true, len(faults) == 0
}

// meansAbsent reports whether v is how a client fills in an argument that it
// has no value for.
func (r *reading) meansAbsent(a *argument, v value.Value) bool {
	if v == value.String("") {
		return a.set != nil || r.schema.ofPrompt || !r.schema.ofWrite && !a.required() && a.validator.Validate("") != nil
	}
	return v == nil && !a.required() && !a.form.asksForNull()
}

func (r *reading) refuse(a *argument, v value.Value, faults ...*fault) {
	if len(faults) == 0 {
		return
	}
	var sentences []string
	for _, f := range faults {
		if a.Sensitive {
			sentences = append(sentences, f.discreetClause(a.Name)+".")
		} else {
			sentences = append(sentences, f.clause(a.Name, v)+".")
		}
	}
	if description := strings.TrimSpace(value.Text(a.Schema.Get("description"))); description != "" {
		sentences = append(sentences, sentence(value.Shorten(description, longestDescription)))
	}
	r.add(strings.Join(slices.Compact(sentences), " "))
}

func (r *reading) refuseUnknown(name string) {
	// Unknown names are unbounded, and must leave room for the known ones.
	if r.unknown++; r.unknown > mostUnknown {
		r.untold++
		return
	}
	fix := "Leave it out: the " + r.schema.owner() + " takes no arguments."
	if nearest, ok := suggest.Nearest(name, r.schema.names); ok {
		fix = "Did you mean " + nearest + "?"
	} else if len(r.schema.names) > 0 {
		fix = "The arguments are " + value.Shorten(strings.Join(r.schema.names, ", "), longestComplaint) + "."
	}
	r.add(fmt.Sprintf("%s is not an argument of this %s. %s", value.JSON(value.String(value.Shorten(name, longestValue))), r.schema.owner(), fix))
}
