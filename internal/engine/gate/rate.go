package gate

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/engine"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/internal/text/fold"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// Throttle counts a read against its tool's own rate limit. It returns the key that it was counted under.
func (g *Gates) Throttle(ctx context.Context, t *catalog.Tool, in engine.Input) (key string, err error) {
	limiter := g.limiters[t]
	if limiter == nil {
		return "", nil
	}
	if key, err = RateKey(ctx, t, in); err != nil {
		return "", err
	}
	if wait, ok := limiter.Allow(key); !ok {
		return "", TooOften(wait)
	}
	return key, nil
}

// Uncount takes back the count of a check that succeeded, since the limit is there for guesses.
func (g *Gates) Uncount(t *catalog.Tool, key string) {
	if limiter := g.limiters[t]; limiter != nil {
		limiter.Refund(key)
	}
}

// RateOf takes a tool that has a rate limit.
func RateOf(t *catalog.Tool) ratelimit.Rate {
	return ratelimit.Rate{PerSecond: float64(t.RateLimit.Calls) / t.RateLimit.Per.Seconds(), Burst: t.RateLimit.Calls}
}

// RateKey gives one count to all the spellings that a backend may take for one value.
func RateKey(ctx context.Context, t *catalog.Tool, in engine.Input) (string, error) {
	if t.RateLimit.By == nil {
		return in.Caller.Principal(), nil
	}
	in.Arguments = t.Args.OneSpelling(in.Arguments)
	v, err := t.RateLimit.By.Optional(ctx, in.Vars())
	if err != nil {
		return "", fmt.Errorf("rate_limit.by: %w", err)
	}
	return string(value.Canonical(loosely(v))), nil
}

func loosely(v value.Value) value.Value {
	return value.MapLeaves(v, func(leaf value.Value) value.Value {
		text, isText := leaf.(value.String)
		if !isText {
			return leaf
		}
		if n, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err == nil { // A column of numbers reads 7.00 as 7.
			text = value.String(strconv.FormatFloat(n, 'f', -1, 64))
		}
		return value.String(fold.Loosely(string(text)))
	})
}

// TooOften is the refusal of a tool's own rate limit.
func TooOften(wait time.Duration) error {
	err := tool.Errorf(tool.RateLimited, "This was tried too often, so the call did not run. Tell the user, and do not try again for %d s.", ratelimit.Seconds(wait))
	return ratelimit.RetryAfter(err, wait)
}
