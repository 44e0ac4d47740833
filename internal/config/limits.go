package config

import (
	"math"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

func loadLimits(n *yamldoc.Node) value.Limits {
	const gibibyte, mostCalls = 1 << 30, 1_000_000
	n = Only(n, "request_bytes reply_bytes nesting number_length exponent tools calls calls_per_caller calls_per_service held_bytes")
	usual := value.DefaultLimits()
	return value.Limits{
		RequestBytes: n.Get("request_bytes").Bytes(usual.RequestBytes, 1<<10, gibibyte),
		ReplyBytes:   n.Get("reply_bytes").Bytes(usual.ReplyBytes, 1<<10, gibibyte),
		Nesting:      n.Get("nesting").Int(usual.Nesting, 4, 1000),
		NumberLength: n.Get("number_length").Int(usual.NumberLength, 20, 1000),
		Exponent:     n.Get("exponent").Int(usual.Exponent, 1, 5000),
		Tools:        n.Get("tools").Int(usual.Tools, 1, 100_000),

		Calls:           n.Get("calls").Int(usual.Calls, 1, mostCalls),
		CallsPerCaller:  n.Get("calls_per_caller").Int(usual.CallsPerCaller, 1, mostCalls),
		CallsPerService: n.Get("calls_per_service").Int(usual.CallsPerService, 1, mostCalls),
		HeldBytes:       n.Get("held_bytes").Bytes(usual.HeldBytes, 1<<20, math.MaxInt),
	}
}
