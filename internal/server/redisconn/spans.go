package redisconn

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"

	"github.com/postern-mcp/postern/internal/server/telemetry"
	"github.com/postern-mcp/postern/tool"
)

// spans gives each command a span with its name, and none of its keys or arguments.
// It also names Redis in each failure, which may say only that a deadline passed.
type spans struct{}

func (spans) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		name := strings.ToUpper(cmd.Name())
		ctx, span := telemetry.StartClient(ctx, "redis "+name, attribute.String("db.system.name", "redis"), attribute.String("db.operation.name", name))
		err := next(ctx, cmd)
		failure := failureOf(err)
		if span.End(failure); failure != nil {
			return fmt.Errorf("the Redis server: %w", err)
		}
		return err
	}
}

// failureOf leaves out the errors that are answers: no such key, and a script to be sent in full.
func failureOf(err error) error {
	if err == nil || errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "NOSCRIPT") {
		return nil
	}
	return &tool.Error{Code: tool.Unavailable}
}

func (spans) DialHook(next redis.DialHook) redis.DialHook { return next }

func (spans) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
