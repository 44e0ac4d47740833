package notify

import (
	"context"
	"crypto/rand"
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/wait"
)

// Lease lets one replica at a time send. Losing it can repeat a notice, and loses none.
type Lease interface {
	// Hold returns a nil release if another has the lease. Otherwise held ends when another takes it.
	Hold(ctx context.Context) (held context.Context, release func(), err error)
}

var (
	//go:embed lease.lua
	leaseSource string
	leaseScript = redis.NewScript(leaseSource)
)

// RedisLease is a Lease that ends by itself once its holder has been silent for Length.
type RedisLease struct {
	Client redis.UniversalClient
	Key    string
	Length time.Duration
}

// Hold implements Lease.
func (l RedisLease) Hold(ctx context.Context) (context.Context, func(), error) {
	holder := rand.Text()
	if taken, err := l.set(ctx, holder, l.Length); err != nil || !taken {
		// Redis may have taken it, and the reply been lost. It then ends by itself.
		return nil, nil, err
	}
	held, end := context.WithCancelCause(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		for wait.For(held, l.Length/3) {
			if kept, err := l.set(held, holder, l.Length); err == nil && !kept {
				end(errOvertaken)
			}
		}
	}()
	return held, func() {
		end(nil)
		<-renewed
		// A replica that is stopping frees it too, so that the next need not wait.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = l.set(ctx, holder, 0)
	}, nil
}

func (l RedisLease) set(ctx context.Context, holder string, length time.Duration) (bool, error) {
	return leaseScript.Run(ctx, l.Client, []string{l.Key}, holder, length.Milliseconds()).Bool()
}
