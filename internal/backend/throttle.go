package backend

import (
	"context"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/wait"
	"github.com/postern-mcp/postern/tool"
)

// Throttle holds a session to its credential's `rate_limit`, which all callers share.
func (c *Clients) Throttle(session Session, credential *catalog.Credential) Session {
	if limiter := c.limiters[credential]; limiter != nil {
		return &throttled{Session: session, limiter: limiter}
	}
	return session
}

type throttled struct {
	Session
	limiter *ratelimit.Limiter
	begun   bool
}

// Do refuses only a call's first request. Later ones wait their turn, or a tool
// with more steps than the burst could never finish.
func (t *throttled) Do(ctx context.Context, request Request) (*Reply, error) {
	delay, ok := t.limiter.Allow("")
	for ; !ok && t.begun; delay, ok = t.limiter.Allow("") {
		if !wait.For(ctx, delay) {
			return nil, ctx.Err()
		}
	}
	if ok {
		t.begun = true
		return t.Session.Do(ctx, request)
	}
	err := tool.Errorf(tool.RateLimited, "The service behind this tool takes no more requests just now. Wait %d s, then send the call again.", ratelimit.Seconds(delay))
	return nil, ratelimit.RetryAfter(err, delay)
}
