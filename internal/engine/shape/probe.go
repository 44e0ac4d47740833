package shape

import (
	"context"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// mayBeCapped reports whether a short page can be the most that the backend
// gives at once, and so not the last. A database gives what it is asked for,
// and so does an API whose earlier pages were full.
func (s shaper) mayBeCapped(fetched value.List) bool {
	earlier := s.page.number - 1
	wereFull := earlier > 0 && s.page.offset-s.page.skip >= earlier*s.page.size
	isRemote := func(step *catalog.Step) bool { return step.Request != nil && step.Credential.Service.Backend.Remote }
	return len(fetched) > 0 && !wereFull && s.Tool.ReadOnly && slices.ContainsFunc(s.Tool.Steps, isRemote)
}

// anotherPageFollows runs the steps again for the next page. Past the end, APIs
// give nothing, a 404, or the last page once more. On any other error the list
// stays open, since a wrong "no" would hide items.
func (s shaper) anotherPageFollows(ctx context.Context, l listing, fetched value.List) bool {
	run := *s.Run
	s.Run, s.page.position = &run, s.after(l, len(l.items))
	run.Set("steps", value.Object{})
	run.Set("page", s.page.Variable())
	if err := run.All(ctx, backend.Window{}); err != nil {
		return tool.AsError(err).Code != tool.NotFound
	}
	source, err := s.source(ctx)
	next, _ := s.unwrapped(source).(value.List)
	return err != nil || (len(next) > 0 && !value.Equal(next, fetched))
}
