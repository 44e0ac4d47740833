package shape

import (
	"context"
	"errors"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Preview shapes the run of a write tool's preview. Gates and people decide on
// it, so where a result would be cut, or be the first of several, it refuses.
func Preview(ctx context.Context, run *engine.Run, room int) (value.Object, error) {
	s := shaper{Run: run, returns: run.Tool.Returns, room: room}
	source, err := s.source(ctx)
	if err != nil {
		return nil, err
	}
	found, isList := source.(value.List)
	if (!isList || s.isLoneBlock(source)) && s.returns.Kind == catalog.List {
		// Such a reply would count as no item or as one, and so pass a rule that limits `total`.
		return nil, unexpectedReply(errors.New("preview: the reply is not a list; say where the list is with `at`"))
	}
	if !isList && source != nil {
		found = value.List{source}
	}
	items := make(value.List, len(found))
	for i, item := range found {
		if items[i], err = s.pick(ctx, item); err != nil {
			return nil, err
		}
	}
	total, stated, err := s.statedTotal(ctx, 0)
	switch {
	case err != nil:
		return nil, err
	case value.Size(items) > room || (isList && s.isPartial(len(found), total, stated)):
		return nil, tool.Errorf(tool.TooLarge, "This call would act on more than can be shown and checked, so it did nothing. Narrow it.")
	case s.returns.Kind == catalog.List:
		return value.Object{{Name: "total", Value: value.Int(len(items))}, {Name: "items", Value: items}}, nil
	case len(items) == 0:
		return nil, tool.Errorf(tool.NotFound, "There is nothing for this call to act on, so it did nothing. Check the ids with a read tool.")
	case len(items) > 1:
		return nil, tool.Errorf(tool.Rejected, "This call matches several things and must match one, so it did nothing. Narrow it.")
	default:
		return asObject(items[0]), nil
	}
}
