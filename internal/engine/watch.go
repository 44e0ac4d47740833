package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/postern-mcp/postern/internal/backend"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/internal/value"
)

// Watcher is told of each request of a call, once it has its reply or its error.
type Watcher func(run *Run, request backend.Request, reply *backend.Reply, err error)

// ErrWithheld is the error of a change that a dry run did not send.
var ErrWithheld = errors.New("a dry run sends no change")

type watcherKey struct{}

// Watching returns a context for one call of an author's.
func Watching(ctx context.Context, w Watcher) context.Context {
	return context.WithValue(ctx, watcherKey{}, w)
}

// Hide masks in v what is sensitive in a call of t, of which the run may be a stage or the preview.
// latest is a reply that the run does not hold yet.
func (r *Run) Hide(t *catalog.Tool, v, latest value.Value) value.Value {
	replies := value.List{r.Vars.Get("steps"), latest}
	sensitive := slices.Concat(t.SensitiveIn(r.Input.Arguments, r.Input.Preview), t.Returns.Sensitive.InReplies(replies), t.SensitivePreview.InReplies(replies))
	return secret.Redact(v, secret.Spellings(sensitive), Mask)
}

// Mask is what an author is shown in place of a sensitive value.
func Mask(value.Value) string { return secret.Mask }
