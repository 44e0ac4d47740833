package operation

import (
	"context"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
)

// Fence adds the term that no other write takes or frees one of the call's
// locks from now until its intent. What is read meanwhile is then as good as
// read under the locks, even if Redis loses the claim.
func (a *Attempt) Fence(ctx context.Context, terms *Terms) error {
	locks := a.lockMarks()
	if len(locks) == 0 {
		return nil
	}
	return a.Ask(ctx, func(ctx context.Context, chain Chain) error {
		view, err := chain.View(ctx, locks...)
		if err != nil {
			return err
		}
		before, err := Newest(ctx, view, locks...)
		terms.Permits = append(terms.Permits, Permit{Valid: func(ctx context.Context, view audit.View, _ time.Time) (bool, error) {
			last, err := Newest(ctx, view, locks...)
			return last == nil || (before != nil && last.Seq == before.Seq), err
		}})
		return err
	})
}
