// Package shape turns what a tool's steps found into the bounded result that a
// model gets, which always says how to get what it leaves out.
package shape

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/expr"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Result shapes a finished run, within room bytes. The first page of the kind auto may have media to go beside it.
func Result(ctx context.Context, run *engine.Run, page Page, room int) (result value.Object, media value.List, err error) {
	s := shaper{Run: run, returns: run.Tool.Returns, page: page, room: room}
	if s.returns.Kind == catalog.Raw {
		return s.raw(ctx), nil, nil
	}
	source, err := s.source(ctx)
	if err != nil {
		return nil, nil, err
	}
	if s.blocks = s.otherBlocks(); s.returns.Kind == catalog.Auto {
		s.takeMedia()
	}
	rest := s.restOfContent(source)
	s.room -= rest.size()
	if result, err = s.ofKind(ctx, source); err != nil {
		return nil, nil, err
	}
	if page.offset == 0 {
		for _, block := range s.media {
			media = append(media, block)
		}
	}
	return rest.addTo(result, s.returns.Kind), media, nil
}

func (s shaper) ofKind(ctx context.Context, source value.Value) (value.Object, error) {
	switch s.returns.Kind {
	case catalog.List:
		return s.list(ctx, source)
	case catalog.Text:
		return s.text(ctx, source)
	case catalog.Document:
		return s.document(ctx, source)
	case catalog.Auto:
		return s.auto(ctx, source)
	default:
		return s.one(ctx, source)
	}
}

type shaper struct {
	*engine.Run
	returns catalog.Returns
	page    Page
	room    int
	// media go beside the result, and blocks are the reply's others that hold no text.
	media, blocks []value.Object
}

func (s shaper) source(ctx context.Context) (value.Value, error) {
	switch {
	case s.returns.At != nil:
		return s.picked(ctx)
	case s.Last == nil:
		return nil, nil
	case s.returns.Kind == catalog.Text || s.returns.Kind == catalog.Document:
		return value.String(s.lastText()), nil
	case s.returns.Kind == catalog.List && s.Last.Items != nil:
		return s.items()
	case s.Last.Value == nil:
		return nil, s.Last.NotJSON
	default:
		return s.Last.Value, nil
	}
}

// picked evaluates `at`. A body without the field is some other reply, such as
// an error sent as a 200, and must not read as a list with nothing in it.
func (s shaper) picked(ctx context.Context) (value.Value, error) {
	v, err := s.returns.At.Eval(ctx, s.Vars)
	if !errors.Is(err, expr.ErrAbsent) {
		return v, err
	}
	if s.Last == nil || s.returns.Kind != catalog.List {
		return nil, nil
	}
	body := s.Last.Fields.Get("body")
	if fields, isObject := body.(value.Object); body == nil || (isObject && len(fields) == 0) {
		return nil, nil
	}
	return nil, unexpectedReply(fmt.Errorf("`returns.at`: %w", err))
}

func unexpectedReply(cause error) error {
	return tool.Errorf(tool.Unavailable, "The service's reply is not the list that this tool expects. Try again later, or tell the user.").Because(cause)
}

func (s shaper) one(ctx context.Context, source value.Value) (value.Object, error) {
	several := false
	if rows, _ := source.(value.List); s.returns.At == nil && s.Last != nil && s.Last.Rows {
		if source, several = nil, len(rows) > 1; len(rows) > 0 {
			source = rows[0]
		}
	}
	// A reply without a body, as to HEAD, says what it has to say with its status.
	if source == nil && s.returns.At == nil && s.Last != nil && !s.Last.None && s.Last.Fields.Get("status") != nil && s.Tool.ReadOnly {
		source = value.Object{{Name: "status", Value: s.Last.Fields.Get("status")}}
	}
	// A tool whose fields come from several steps may need nothing of the last.
	if source == nil && s.Tool.ReadOnly && (s.returns.Fields == nil || catalog.Uses(s.returns.Fields.Uses()).Touch("item")) {
		return nil, engine.NothingMatches()
	}
	item, err := s.pick(ctx, source)
	if err != nil {
		return nil, err
	}
	object := asObject(item)
	if several {
		object = withOwn(object, "hint", value.String("Several items matched, and this is only the first."))
	} else if len(object) == 0 && s.lacksFields(source) {
		object = object.With("hint", value.String(otherShapeHint))
	}
	return Fit(object, s.room, s.advice(ctx)), nil
}

// asObject wraps what is not an object, since a result must be one.
func asObject(v value.Value) value.Object {
	switch v := v.(type) {
	case value.Object:
		return v
	case value.List:
		return value.Object{{Name: "items", Value: v}}
	default:
		return value.Object{{Name: "value", Value: v}}
	}
}

// pick rebuilds an item from the tool's `fields`.
func (s shaper) pick(ctx context.Context, item value.Value) (value.Value, error) {
	if s.returns.Fields == nil {
		return item, nil
	}
	return s.returns.Fields.Object(ctx, s.Vars.With("item", item))
}

const otherShapeHint = "The service sent data, but none of the fields that this tool shows. If you expected some, tell the user."

// lacksFields reports whether an item holds something, and none of what `fields`
// looks for. Its empty result would pass for an item with nothing in it.
func (s shaper) lacksFields(item value.Value) bool {
	object, isObject := item.(value.Object)
	if item == nil || s.returns.Fields == nil || (isObject && len(object) == 0) {
		return false
	}
	return !slices.ContainsFunc(s.returns.Fields.Uses(), func(path expr.Path) bool {
		if len(path) < 2 || path[0] != "item" {
			return true
		}
		_, found := object.Lookup(path[1])
		return found
	})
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
