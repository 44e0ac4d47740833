// Package gofunc carries values to and from a tool's Go function, with every
// digit of their numbers.
package gofunc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"reflect"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Function is a func(context.Context, tool.DB or tool.API, In) (Out, error).
type Function struct{ f reflect.Value }

// Of reports false for a Func that is nil, or that package tool did not make.
func Of(f tool.Func) (Function, bool) {
	v := reflect.ValueOf(f)
	return Function{v}, v.Kind() == reflect.Func && !v.IsNil()
}

// TakesDB reports whether the function takes a tool.DB, and not a tool.API.
func (f Function) TakesDB() bool { return f.f.Type().In(1) == reflect.TypeFor[tool.DB]() }

// In is the type of the function's input.
func (f Function) In() reflect.Type { return f.f.Type().In(2) }

// Call runs the function on a call's arguments and its step's binds.
func (f Function) Call(ctx context.Context, backend any, arguments, binds value.Object) (value.Value, error) {
	in, err := f.input(arguments, binds)
	if err != nil {
		return nil, err
	}
	results := f.f.Call([]reflect.Value{reflect.ValueOf(ctx), reflect.ValueOf(backend), in})
	if err, failed := results[1].Interface().(error); failed {
		return nil, err
	}
	// The result may hold a backend's JSON as it came.
	out, err := encode(results[0].Interface(), value.ParseReply)
	if err != nil {
		return nil, fmt.Errorf("the result: %w", err)
	}
	return out, nil
}

// input fills one field at a time, to know whose fault a misfit is.
func (f Function) input(arguments, binds value.Object) (reflect.Value, error) {
	in := reflect.New(f.In())
	for _, field := range Fields(f.In()) {
		v, isArgument := arguments.Lookup(field.Name)
		if !isArgument {
			v = binds.Get(field.Name)
		}
		if v == nil && !MayBeNil(field.Type) {
			// As a zero it could match a row, where NULL would match none.
			return in, fmt.Errorf("%s has no value, which a %s cannot show; make the field a pointer", field.Name, field.Type)
		}
		switch err := Decode(value.Object{{Name: field.Name, Value: named(v, field.Type)}}, in.Interface()); {
		case err != nil && isArgument:
			return in, tool.Errorf(tool.InvalidArguments, "%s is out of range, or not in the form that this tool takes. Check it against its description, and call again.", field.Name).Because(err)
		case err != nil:
			return in, fmt.Errorf("the bind %s: %w", field.Name, err)
		}
	}
	return in.Elem(), nil
}

// Decode stores v in what into points to. A field of v that has no place there is an error.
func Decode(v value.Value, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(value.JSON(v)))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// widest is the most that a catalog's limits may allow.
var widest = value.Limits{Nesting: 1000, NumberLength: math.MaxInt16, Exponent: 5000}

// Encode returns a Go value as encoding/json writes it.
func Encode(from any) (value.Value, error) { return encode(from, value.Parse) }

func encode(from any, parse func([]byte, value.Limits) (value.Value, error)) (value.Value, error) {
	text, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	return parse(text, widest)
}
