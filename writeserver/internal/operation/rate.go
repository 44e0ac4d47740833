package operation

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/server/ratelimit"
)

// Token is one call's count against a rate limit that all replicas share.
type Token struct {
	// Bucket is a digest of the tool and of what it counts by.
	Bucket string
	Rate   ratelimit.Rate
	// ID makes a request that is sent again count once, unless another came between.
	ID string
}

// CountAgainst counts the call under a key, or says how long it is until it could.
// A call counts once, however often it waits and starts again. An approved one counted when it asked.
func (a *Attempt) CountAgainst(ctx context.Context, key string, rate ratelimit.Rate) (wait time.Duration, err error) {
	if a.token != nil || a.Command.Approval != "" {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	token := Token{Bucket: a.journal.secrets.Digest("rate", a.Tool.Name, key), Rate: rate, ID: newID()}
	if wait, err = a.journal.claims.Spend(ctx, token, 1); err != nil {
		return 0, storeDown(err)
	}
	if wait == 0 {
		a.token = &token
	}
	return wait, nil
}

// refundToken is for a check that succeeded, since its rate limit is there for guesses.
func (a *Attempt) refundToken() {
	if a.token == nil {
		return
	}
	ctx, cancel := a.journal.storeContext(a.span)
	defer cancel()
	if _, err := a.journal.claims.Spend(ctx, *a.token, -1); err != nil {
		a.journal.log.Warn("a check that succeeded still counts against its rate limit", "tool", a.Tool.Name, "error", err)
	}
}
