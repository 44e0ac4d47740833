// Package shape turns what a tool's steps found into the bounded result that a
// model gets, which always says how to get what it leaves out.
package shape

import (
	"context"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/steps"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Result shapes a finished run, within room bytes.
func Result(ctx context.Context, run *steps.Run, page Page, room int) (value.Object, error) {
	s := shaper{Run: run, returns: run.Tool.Returns, page: page, room: room}
	source, err := s.source(ctx)
	if err != nil {
		return nil, err
	}
	if s.returns.Kind == catalog.List {
		return s.list(ctx, source)
	}
	return s.one(ctx, source)
}

type shaper struct {
	*steps.Run
	returns catalog.Returns
	page    Page
	room    int
}

func (s shaper) source(ctx context.Context) (value.Value, error) {
	switch {
	case s.returns.At != nil:
		return s.returns.At.Optional(ctx, s.Vars)
	case s.Last != nil:
		return s.Last.Value, nil
	default:
		return nil, nil
	}
}

func (s shaper) one(ctx context.Context, source value.Value) (value.Object, error) {
	several := false
	if list, isList := source.(value.List); isList {
		if source, several = nil, len(list) > 1; len(list) > 0 {
			source = list[0]
		}
	}
	if source == nil && s.Tool.ReadOnly {
		return nil, tool.Errorf(tool.NotFound, "Nothing matches. Check the arguments, or look the item up with another tool.")
	}
	item, err := s.pick(ctx, source)
	if err != nil {
		return nil, err
	}
	object, isObject := item.(value.Object)
	if !isObject {
		object = value.Object{{Name: "value", Value: item}}
	}
	if several {
		object = withOwn(object, "hint", value.String("Several items matched, and this is only the first."))
	}
	return Fit(object, s.room, s.advice(ctx)), nil
}

// pick rebuilds an item from the tool's `fields`.
func (s shaper) pick(ctx context.Context, item value.Value) (value.Value, error) {
	if s.returns.Fields == nil {
		return item, nil
	}
	return s.returns.Fields.Object(ctx, s.Vars.With("item", item))
}

// advice is the author's word on how else to get more. It may take a fifth of the room.
func (s shaper) advice(ctx context.Context) string {
	if s.returns.More == nil {
		return ""
	}
	advice, _ := value.Clip(value.String(s.returns.More.Message(ctx, s.Vars)), s.room/5)
	return value.Text(advice)
}

// withOwn adds a field of the gateway's without hiding one of the backend's.
func withOwn(object value.Object, name string, v value.Value) value.Object {
	for object.Get(name) != nil {
		name = "_" + name
	}
	return object.With(name, v)
}

func sentences(parts ...string) value.Value {
	if text := strings.Join(strings.Fields(strings.Join(parts, " ")), " "); text != "" {
		return value.String(text)
	}
	return nil
}
