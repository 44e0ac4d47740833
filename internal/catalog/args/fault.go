package args

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/postern-mcp/postern/internal/value"
)

// Bounds on one fault's words, since a model chooses the names and values in them.
const (
	mostFaults       = 4
	longestName      = 120
	longestValue     = 80
	longestComplaint = 400
)

// fault is one thing wrong with a value.
type fault struct {
	at path
	// complaint follows the value's name, and quotes nothing of the value.
	complaint string
	// showValue is set when seeing the value helps to correct it.
	showValue bool
}

func (f *fault) under(token string) *fault {
	f.at = path{token}.with(f.at...)
	return f
}

// clause words the fault of root, whose name is given: "n must be at least 1, and was -5".
func (f *fault) clause(name string, root value.Value) string {
	subject := strings.TrimPrefix(path{name}.with(f.at...).String(), ".")
	clause := value.Shorten(subject, longestName) + " " + value.Shorten(f.complaint, longestComplaint)
	if f.showValue {
		clause += ", and was " + value.Shorten(string(value.JSON(f.at.find(root))), longestValue)
	}
	return clause
}

// discreetClause words the fault of a sensitive value, whose keys are secret too.
func (f *fault) discreetClause(name string) string {
	if len(f.at) > 0 {
		name = "A part of " + name
	}
	return name + " " + value.Shorten(f.complaint, longestComplaint)
}

// faultsOf returns the first few faults in a validator's error, in a stable order.
func faultsOf(err error) []*fault {
	if err == nil {
		return nil
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return []*fault{{complaint: "does not fit its schema"}}
	}
	found := leaves(invalid, nil)
	slices.SortStableFunc(found, func(a, b *jsonschema.ValidationError) int {
		return slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, byLengthThenText)
	})
	var faults []*fault
	for _, leaf := range found[:min(len(found), mostFaults)] {
		faults = append(faults, describe(leaf))
	}
	return faults
}

// byLengthThenText puts index 2 before index 10.
func byLengthThenText(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

// leaves appends the errors that are more than a group of others.
func leaves(e *jsonschema.ValidationError, found []*jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		if len(e.Causes) > 0 {
			for _, cause := range e.Causes {
				found = leaves(cause, found)
			}
			return found
		}
	}
	return append(found, e)
}

func describe(e *jsonschema.ValidationError) *fault {
	at := path(e.InstanceLocation)
	switch k := e.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		return &fault{at: at.with(slices.Min(k.Properties)), complaint: "is not a known field, so leave it out"}
	case *kind.PropertyNames:
		// The validator reuses the memory of this error's location.
		return &fault{at: path{k.Property}, complaint: "is not allowed as the name of a field"}
	case *kind.FalseSchema:
		return &fault{at: at, complaint: "is not allowed, so leave it out"}
	case *kind.AnyOf, *kind.OneOf:
		return &fault{at: at, complaint: choiceComplaint(e), showValue: true}
	}
	if complaint, ok := valueComplaint(e.ErrorKind); ok {
		return &fault{at: at, complaint: complaint, showValue: true}
	}
	return &fault{at: at, complaint: shapeComplaint(e.ErrorKind)}
}

// choiceComplaint says what each of the choices asks of the value itself.
func choiceComplaint(e *jsonschema.ValidationError) string {
	if len(e.Causes) == 0 {
		return "must fit exactly one of the choices in its schema, but fits several"
	}
	var complaints []string
	for _, choice := range e.Causes {
		f := faultsOf(choice)[0]
		if len(f.at) != len(e.InstanceLocation) {
			return "must fit one of the choices in its schema"
		}
		complaints = append(complaints, f.complaint)
	}
	return strings.Join(slices.Compact(complaints), ", or ")
}

var typeWords = map[string]string{
	"null": "null", "boolean": "true or false", "integer": "an integer", "number": "a number",
	"string": "a string", "array": "an array", "object": "an object",
}

// valueComplaint words the faults that are clearer beside the value.
func valueComplaint(k jsonschema.ErrorKind) (string, bool) {
	switch k := k.(type) {
	case *kind.Type:
		var words []string
		for _, name := range k.Want {
			words = append(words, typeWords[name])
		}
		return "must be " + strings.Join(words, " or "), true
	case *kind.Enum:
		return "must be one of " + constants(k.Want...), true
	case *kind.Const:
		return "must be " + constants(k.Want), true
	case *kind.Minimum:
		return "must be at least " + digits(k.Want), true
	case *kind.Maximum:
		return "must be at most " + digits(k.Want), true
	case *kind.ExclusiveMinimum:
		return "must be more than " + digits(k.Want), true
	case *kind.ExclusiveMaximum:
		return "must be less than " + digits(k.Want), true
	case *kind.MultipleOf:
		return "must be a multiple of " + digits(k.Want), true
	case *kind.Pattern:
		return "must match the pattern " + k.Want, true
	case *kind.Format:
		return "must be a valid " + k.Want + formatExamples[k.Want], true
	default:
		return "", false
	}
}

var formatExamples = map[string]string{
	"date":      " such as 2030-01-31",
	"date-time": " such as 2030-01-31T09:30:00Z",
	"time":      " such as 09:30:00Z",
	"duration":  " such as P1DT12H",
	"regex":     " in RE2 syntax",
	"int32":     " from -2147483648 to 2147483647",
	"int64":     " from -9223372036854775808 to 9223372036854775807",
}

// shapeComplaint words the faults of size and structure.
func shapeComplaint(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.MinLength:
		return countComplaint("least", k.Want, "character", k.Got)
	case *kind.MaxLength:
		return countComplaint("most", k.Want, "character", k.Got)
	case *kind.MinItems:
		return countComplaint("least", k.Want, "item", k.Got)
	case *kind.MaxItems:
		return countComplaint("most", k.Want, "item", k.Got)
	case *kind.MinProperties:
		return countComplaint("least", k.Want, "field", k.Got)
	case *kind.MaxProperties:
		return countComplaint("most", k.Want, "field", k.Got)
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, and items %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.Required:
		return "must have " + strings.Join(k.Missing, ", ")
	case *kind.DependentRequired:
		return fmt.Sprintf("must have %s when it has %s", strings.Join(k.Missing, ", "), k.Prop)
	case *kind.Not:
		return "has a value that its schema rules out"
	default:
		return strings.TrimSpace("does not meet its schema's rule " + strings.Join(k.KeywordPath(), "."))
	}
}

func countComplaint(bound string, want int, unit string, got int) string {
	if want != 1 {
		unit += "s"
	}
	return fmt.Sprintf("must have at %s %d %s, and had %d", bound, want, unit, got)
}

// digits writes a bound exactly. It came from decimal digits, so it ends.
func digits(r *big.Rat) string {
	places, _ := r.FloatPrec()
	return r.FloatString(places)
}

// exactNumbers writes the validator's numbers, which are strings in Go, as they were read.
var exactNumbers = json.WithMarshalers(json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return []byte(n), nil }))

func constants(all ...any) string {
	words := make([]string, len(all))
	for i, constant := range all {
		// A constant was read from JSON, so it encodes.
		text, _ := json.Marshal(constant, json.Deterministic(true), exactNumbers)
		words[i] = string(text)
	}
	return strings.Join(words, ", ")
}
