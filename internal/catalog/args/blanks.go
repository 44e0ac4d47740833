package args

import (
	"errors"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/internal/value"
)

// Many models fill in every argument, with "" where they have no value. Where "" is not a valid
// value, a read takes it to mean none. A write does not guess: it may have been meant to clear a field.

const blankComplaint = `cannot be "": if there is no value for it, leave it out`

// withoutBlanks returns v less each field that the validator refused for being "".
func withoutBlanks(v value.Value, refusal error) (_ value.Value, blanks []path) {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](refusal)
	if !ok {
		return v, nil
	}
	refused := map[string]bool{}
	for _, leaf := range leaves(invalid, nil) {
		refused[path(leaf.InstanceLocation).fragment()] = true
	}
	rest := without(v, nil, func(at path) bool {
		isRefused := refused[at.fragment()]
		if isRefused {
			blanks = append(blanks, at)
		}
		return isRefused
	})
	return rest, blanks
}

// without drops those fields that are "" for which dropped holds.
func without(v value.Value, at path, dropped func(path) bool) value.Value {
	switch v := v.(type) {
	case value.List:
		items := make(value.List, len(v))
		for i, item := range v {
			items[i] = without(item, at.with(strconv.Itoa(i)), dropped)
		}
		return items
	case value.Object:
		fields := value.Object{}
		for _, field := range v {
			if inner := at.with(field.Name); field.Value != value.String("") || !dropped(inner) {
				fields = append(fields, value.Field{Name: field.Name, Value: without(field.Value, inner, dropped)})
			}
		}
		return fields
	default:
		return v
	}
}

// readBlanks is for a value that the validator refused. It returns the faults that are left.
func (r *reading) readBlanks(a *argument, v value.Value, refusal error) (value.Value, []*fault) {
	rest, blanks := withoutBlanks(v, refusal)
	switch {
	case v == value.String("") && !a.required():
		return v, []*fault{{complaint: blankComplaint}}
	case blanks == nil || a.validator.Validate(plain(rest)) != nil:
		return v, faultsOf(refusal)
	case r.schema.ofWrite:
		slices.SortFunc(blanks, func(a, b path) int { return slices.CompareFunc(a, b, byLengthThenText) })
		var faults []*fault
		for _, at := range blanks[:min(len(blanks), mostFaults)] {
			faults = append(faults, &fault{at: at, complaint: blankComplaint})
		}
		return v, faults
	default:
		return rest, nil
	}
}
