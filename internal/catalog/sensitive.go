package catalog

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// Sensitive is the fields of a result or a preview that no record or log may show.
// A name matches at any depth, and in any case.
type Sensitive struct {
	names []string
	// sources adds what the replies call those fields.
	sources []string
	// unchecked is set without `fields`, where the load cannot tell that a name is right.
	unchecked bool
}

func loadSensitive(n *yamldoc.Node, r Returns) Sensitive {
	s := Sensitive{names: loadNames(n), unchecked: r.Fields == nil}
	if n != nil && n.IsEmpty() {
		n.Errorf("no field is named; list those to keep out of the audit chain, or remove `sensitive`")
	}
	var known []string
	for _, field := range r.Fields {
		known = append(known, field.Name)
	}
	for i, name := range s.names {
		s.sources = append(s.sources, name)
		if at := slices.Index(known, name); at >= 0 {
			s.sources = append(s.sources, sourcesOf(r.Fields[at:at+1])...)
		} else if known != nil && name != "" {
			n.Items()[i].Errorf("there is no field `%s`; %s", name, yamldoc.Instead(name, known))
		}
	}
	for _, sum := range r.Sums {
		if slices.Contains(s.sources, sum) {
			s.names = append(s.names, sum)
		}
	}
	return s
}

func sourcesOf(fields expr.Map) (names []string) {
	for _, path := range fields.Uses() {
		switch {
		case path[0] != "item" && path[0] != "steps":
		case len(path) == 1:
			names = append(names, "last")
		default:
			names = append(names, path[len(path)-1])
		}
	}
	return names
}

// readBy returns a name that an expression may read of the preview, or "".
func (s Sensitive) readBy(e *expr.Expr) string {
	for _, name := range s.names {
		// A path ends at a list, so there the text must tell.
		mayRead := func(p expr.Path) bool { return p[0] == "preview" && slices.Contains(p[1:], name) }
		if slices.ContainsFunc(e.Uses(), mayRead) || (Uses(e.Uses()).Touch("preview", "items") && strings.Contains(e.String(), name)) {
			return name
		}
	}
	return ""
}

// namesIn returns the names to mask in a result. If an unchecked one is not there, it
// may be misspelled, or the backend may have renamed it, and then any field could be it.
func (s Sensitive) namesIn(result value.Object) []string {
	if items, isList := result.Get("items").(value.List); !s.unchecked || (isList && len(items) == 0) {
		return s.names
	}
	if !slices.ContainsFunc(s.names, func(name string) bool { return valuesOf(result, []string{name}) == nil }) {
		return s.names
	}
	all := slices.Clone(s.names)
	for _, field := range result {
		all = append(all, field.Name)
	}
	return all
}

// In returns the sensitive values of a result.
func (s Sensitive) In(result value.Object) []value.Value { return valuesOf(result, s.namesIn(result)) }

// InReplies returns what they would have been made of, which the error of a run may quote.
func (s Sensitive) InReplies(steps value.Value) []value.Value { return valuesOf(steps, s.sources) }

// Masked returns a result with a mask in the place of each sensitive field, and wherever it repeats one of those or of the others.
func (s Sensitive) Masked(result value.Object, others []value.Value, mask func(value.Value) string) value.Object {
	names := s.namesIn(result)
	hidden := slices.Concat(others, valuesOf(result, names))
	if len(hidden) == 0 {
		return result
	}
	masked, _ := maskedIn(result, names, mask, secret.Masker(hidden, mask)).(value.Object)
	return masked
}

func maskedIn(v value.Value, names []string, mask func(value.Value) string, hide func(string) string) value.Value {
	switch v := v.(type) {
	case value.List:
		items := make(value.List, len(v))
		for i, item := range v {
			items[i] = maskedIn(item, names, mask, hide)
		}
		return items
	case value.Object:
		fields := make(value.Object, len(v))
		for i, field := range v {
			if fields[i].Name = hide(field.Name); field.Value != nil && isAmong(field.Name, names) {
				fields[i].Value = value.String(mask(field.Value))
			} else {
				fields[i].Value = maskedIn(field.Value, names, mask, hide)
			}
		}
		return fields
	default:
		return value.Rewrite(v, hide)
	}
}

func valuesOf(v value.Value, names []string) (found []value.Value) {
	if len(names) == 0 {
		return nil
	}
	switch v := v.(type) {
	case value.List:
		for _, item := range v {
			found = append(found, valuesOf(item, names)...)
		}
	case value.Object:
		for _, field := range v {
			if isAmong(field.Name, names) {
				found = append(found, field.Value)
			} else {
				found = append(found, valuesOf(field.Value, names)...)
			}
		}
	}
	return found
}

func isAmong(name string, names []string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// SensitiveIn returns the values of a call's arguments and preview that no log, trace or record may show.
func (t *Tool) SensitiveIn(arguments, preview value.Object) []value.Value {
	return append(t.Args.Sensitive(arguments), t.SensitivePreview.In(preview)...)
}
