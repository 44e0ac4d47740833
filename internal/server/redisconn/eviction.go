package redisconn

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// checkPause keeps a burst of connections, or a check's own, from making a burst of checks.
	checkPause   = time.Second
	checkTimeout = 5 * time.Second
)

// evictionWatch reads the eviction policy whenever a connection is made, which
// covers Redis's first answer, a restart and a failover.
type evictionWatch struct {
	log       *slog.Logger
	connected chan struct{}
	// warned holds each policy that was warned of, and "" once INFO was forbidden.
	warned sync.Map
}

func newEvictionWatch(log *slog.Logger) *evictionWatch {
	return &evictionWatch{log: log, connected: make(chan struct{}, 1)}
}

func (w *evictionWatch) noteConnection(context.Context, *redis.Conn) error {
	select {
	case w.connected <- struct{}{}:
	default:
	}
	return nil
}

func (w *evictionWatch) run(ctx context.Context, client redis.UniversalClient) {
	for receive(ctx, w.connected) {
		w.checkPrimaries(ctx, client)
		receive(ctx, time.After(checkPause))
	}
}

// receive reports whether c delivered before ctx ended.
func receive[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// checkPrimaries passes over a node that is down, whose return makes a new connection.
func (w *evictionWatch) checkPrimaries(ctx context.Context, client redis.UniversalClient) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		w.check(ctx, client)
		return
	}
	_ = cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		w.check(ctx, node)
		return nil
	})
}

// check uses INFO, since managed services forbid CONFIG.
func (w *evictionWatch) check(ctx context.Context, node redis.UniversalClient) {
	info := redis.NewInfoCmd(ctx, "info", "memory")
	err := node.Process(ctx, info)
	policy := info.Item("Memory", "maxmemory_policy")
	switch {
	case redis.IsPermissionError(err) && w.isNews(""):
		w.log.Warn("the Redis eviction policy cannot be read; allow this user INFO, or make sure that maxmemory-policy is noeviction")
	case policy != "" && policy != "noeviction" && w.isNews(policy):
		w.log.Warn("Redis may evict keys that are in use; set maxmemory-policy to noeviction", "policy", policy)
	}
}

func (w *evictionWatch) isNews(policy string) bool {
	_, known := w.warned.LoadOrStore(policy, true)
	return !known
}
