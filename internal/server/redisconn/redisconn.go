// Package redisconn connects to the Redis that a catalog declares: one server,
// a primary behind Sentinels, or a cluster.
package redisconn

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/postern-mcp/postern/internal/config"
)

// Client follows failovers. It may send a command again after a lost reply, so
// each must be safe to replay. It must be closed.
type Client struct {
	redis.UniversalClient
	stopWatching context.CancelFunc
	watchEnded   chan struct{}
}

// Open checks the settings and does not connect, so a Redis that is down is no
// error. Once Redis answers, log is warned if it may evict keys.
func Open(section config.Redis, log *slog.Logger) (*Client, error) {
	options, err := optionsOf(section)
	if err != nil {
		return nil, err
	}
	watch := newEvictionWatch(log)
	options.OnConnect = watch.noteConnection
	ctx, cancel := context.WithCancel(context.Background())
	c := &Client{UniversalClient: newClient(options), stopWatching: cancel, watchEnded: make(chan struct{})}
	c.AddHook(spans{})
	c.AddHook(newPipelining(c.UniversalClient))
	go func() {
		defer close(c.watchEnded)
		watch.run(ctx, c.UniversalClient)
	}()
	return c, nil
}

func newClient(options *redis.UniversalOptions) redis.UniversalClient {
	switch {
	case options.MasterName != "":
		return redis.NewFailoverClient(options.Failover())
	case options.IsClusterMode:
		cluster := options.Cluster()
		// A cluster client retries by itself, across nodes.
		cluster.MaxRetries = -1
		cluster.ClusterStateReloadInterval = slotsReloadPeriod
		return redis.NewClusterClient(cluster)
	default:
		return redis.NewClient(options.Simple())
	}
}

// TryWrite sets a key that soon expires. A Redis that is full, or has become a replica, still answers PING.
func (c *Client) TryWrite(ctx context.Context, key string) error {
	return c.Set(ctx, key, "", time.Second).Err()
}

// Close closes every connection.
func (c *Client) Close() error {
	c.stopWatching()
	err := c.UniversalClient.Close()
	<-c.watchEnded
	return err
}

// libraryLog keeps go-redis from writing plain text among JSON logs. What it
// says is also in the errors that it returns.
type libraryLog struct{}

func (libraryLog) Printf(ctx context.Context, format string, a ...any) {
	slog.DebugContext(ctx, fmt.Sprintf(format, a...))
}

func init() { redis.SetLogger(libraryLog{}) }
