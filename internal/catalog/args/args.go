// Package args publishes a tool's arguments as JSON Schema, and reads what a
// model sends for them: strictly, exactly, and with errors that teach.
package args

import (
	"encoding/json"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Declared is one of a tool's own arguments.
type Declared struct {
	Name string
	// Schema is JSON Schema 2020-12, with the argument's default if it has one.
	Schema    value.Object
	Optional  bool
	Sensitive bool
}

// Schema is the compiled arguments of one tool. It is safe for concurrent use.
type Schema struct {
	arguments []*argument // the declared ones in order, then the gateway's
	byName    map[string]*argument
	names     []string
	published json.RawMessage
	within    value.Limits
	ofPrompt  bool
	ofWrite   bool
}

type argument struct {
	Declared
	checks
	// set is where an argument of the gateway's goes. It is nil for a declared one.
	set func(*tool.Call, value.Value)
	// gated is published as required. A call that lacks it is left to its gate, which says how to get it.
	gated bool
}

// checks is what a schema compiles to. Arguments may share it.
type checks struct {
	validator  *jsonschema.Schema
	form       *form
	fallback   value.Value
	hasDefault bool
}

func (a *argument) required() bool { return !a.Optional && !a.hasDefault }

// InputSchema returns the closed object that tools/list publishes.
func (s *Schema) InputSchema() json.RawMessage { return s.published }

// Masked returns the arguments with each sensitive value replaced by its mask,
// also where the text of another argument repeats it.
func (s *Schema) Masked(arguments value.Object, mask func(value.Value) string) value.Object {
	masked := s.MaskedInPlace(arguments, mask)
	if sensitive := s.Sensitive(arguments); len(sensitive) > 0 && len(sensitive) < len(arguments) {
		hide := secret.Masker(sensitive, mask)
		for i, field := range masked {
			if !s.isSensitive(field.Name) && !s.byName[field.Name].isClosed(field.Value) {
				masked[i].Value = value.Rewrite(field.Value, hide)
			}
		}
	}
	return masked
}

// isClosed holds for a valid number, enum, UUID or date, which cannot quote a secret. If it were
// masked, a caller could hide an amount or an id by also sending it as a sensitive argument.
func (a *argument) isClosed(v value.Value) bool {
	if a == nil {
		return false
	}
	_, isNumber := v.(value.Number)
	isFixed := a.Schema.Get("enum") != nil || slices.Contains([]string{"uuid", "date", "date-time"}, value.Text(a.Schema.Get("format")))
	_, isText := v.(value.String)
	return ((isNumber && !a.form.admits(texts)) || (isText && isFixed)) && a.validator.Validate(plain(v)) == nil
}

// MaskedInPlace masks the sensitive arguments alone, as the chain's format 1 did.
// Its result is for finding those records, and must not be shown.
func (s *Schema) MaskedInPlace(arguments value.Object, mask func(value.Value) string) value.Object {
	masked := slices.Clone(arguments)
	for i, field := range masked {
		if s.isSensitive(field.Name) {
			masked[i].Value = value.String(mask(field.Value))
		}
	}
	return masked
}

// Sensitive returns the values that no log, trace or record may show.
func (s *Schema) Sensitive(arguments value.Object) []value.Value {
	var values []value.Value
	for _, field := range arguments {
		if s.isSensitive(field.Name) {
			values = append(values, field.Value)
		}
	}
	return values
}

func (s *Schema) isSensitive(name string) bool {
	a := s.byName[name]
	return a != nil && a.Sensitive
}

// WithoutDefaults returns the arguments less those that equal their default.
func (s *Schema) WithoutDefaults(arguments value.Object) value.Object {
	return slices.DeleteFunc(slices.Clone(arguments), func(field value.Field) bool {
		a := s.byName[field.Name]
		return a != nil && a.hasDefault && value.Equal(field.Value, a.fallback)
	})
}
