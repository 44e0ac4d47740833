package mysql

import (
	"context"
	"time"

	"github.com/postern-mcp/postern/internal/backend/sql"
)

const (
	serverName = "CONCAT_WS(':', @@hostname, @@port, @@server_id)"
	// killDelay spaces the attempts to stop a statement, since one that comes
	// just before the statement starts is lost.
	killDelay = 100 * time.Millisecond
)

// interruptible runs f, and stops its statement when ctx ends. The driver would
// only drop the connection, which leaves the statement running and a write's
// outcome in doubt, so that is the last resort.
func (c *conn) interruptible(ctx context.Context, f func(context.Context) error) error {
	running, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		defer end()
		c.killUntil(running.Done())
	})
	err := f(running)
	end()
	if !stop() {
		<-stopped // A late KILL must not meet the next statement.
		return ctx.Err()
	}
	return err
}

// killUntil stops this connection's statement from another connection, as any
// login may do to its own. It returns when the statement ends, or gives up.
//
// Behind a proxy it gives up at once: there the number may be that of another
// client's connection, whose statement would be stopped.
func (c *conn) killUntil(ended <-chan struct{}) {
	if c.proxied {
		return
	}
	ctx, cancel := sql.Cleanup()
	defer cancel()
	other, err := connect(ctx, c.config)
	if err != nil {
		return
	}
	defer other.Close()
	if row, err := other.row(ctx, "SELECT "+serverName+" LIMIT 1"); err != nil || row[0] != c.server {
		return
	}
	for other.exec(ctx, "KILL QUERY "+c.id) == nil {
		select {
		case <-ended:
			return
		case <-time.After(killDelay):
		}
	}
}
