package server

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Hangups holds SIGHUP back until something can be reloaded.
type Hangups chan os.Signal

// CatchHangups keeps SIGHUP from ending the process, from now on.
func CatchHangups() Hangups {
	h := make(Hangups, 1)
	signal.Notify(h, syscall.SIGHUP)
	return h
}

// Reload calls reload for each SIGHUP until ctx ends. Reload reports its own failures.
func (h Hangups) Reload(ctx context.Context, reload func(context.Context) error) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-h:
			_ = reload(ctx)
		}
	}
}
