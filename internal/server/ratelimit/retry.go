package ratelimit

import (
	"fmt"
	"time"

	"github.com/postern-mcp/postern/tool"
)

// Seconds rounds a wait up, so that whoever waits that long gets through.
func Seconds(wait time.Duration) int { return int((max(wait, 0) + time.Second - 1) / time.Second) }

// RetryAfter puts the wait in a refusal's details, and returns the refusal.
func RetryAfter(refusal *tool.Error, wait time.Duration) *tool.Error {
	refusal.Details = fmt.Appendf(nil, `{"retry_after":%d}`, Seconds(wait))
	return refusal
}
