package redisconn

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/wait/coalesce"
)

// pipelining sends the scripts of concurrent callers in one round trip.
type pipelining struct {
	client  redis.UniversalClient
	scripts coalesce.Group[script, struct{}]
}

// script has a copy of its caller's command, since the caller may leave before the reply.
type script struct {
	caller context.Context
	cmd    *redis.Cmd
}

func newPipelining(client redis.UniversalClient) *pipelining {
	p := &pipelining{client: client}
	p.scripts.Send = p.send
	return p
}

func (p *pipelining) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		asked, ok := cmd.(*redis.Cmd)
		if !ok || cmd.Name() != "evalsha" {
			return next(ctx, cmd)
		}
		sent := redis.NewCmd(ctx, cmd.Args()...)
		// A cluster client routes by the first key, which follows the digest and the count.
		sent.SetFirstKeyPos(3)
		if _, err := p.scripts.Do(ctx, script{ctx, sent}); err != nil {
			return err
		}
		asked.SetVal(sent.Val())
		return sent.Err()
	}
}

// send leaves each command with its own result or error.
func (p *pipelining) send(ctx context.Context, scripts []script) (struct{}, error) {
	pipeline := p.client.Pipeline()
	for _, s := range scripts {
		if err := s.caller.Err(); err != nil {
			s.cmd.SetErr(err)
		} else {
			_ = pipeline.Process(ctx, s.cmd) // This only queues it.
		}
	}
	_, _ = pipeline.Exec(ctx)
	return struct{}{}, nil
}

func (*pipelining) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*pipelining) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
