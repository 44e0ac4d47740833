package server

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server/conns"
)

// Second is a further listener for another audience, such as that of the approval pages.
type Second struct {
	// Name is its address's key in the log.
	Name   string
	Listen config.Listener
	// Handler is nil if there is no such listener.
	Handler http.Handler
	// Drain is how long a request may take to finish, if that is longer than a page's.
	Drain time.Duration
}

// serve keeps it up while calls drain, and stop then lets a request under way finish.
func (s Second) serve(pool *conns.Pool, failed chan<- error, log *slog.Logger) (stop func(), err error) {
	if s.Handler == nil {
		return func() {}, nil
	}
	listener, err := listen(s.Listen, pool, log)
	if err != nil {
		return nil, err
	}
	server := HTTP(s.Handler)
	server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	go func() { failed <- server.Serve(listener) }()
	log.Info("serving on a second listener", s.Name, listener.Addr().String())
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), max(usual.header, s.Drain))
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}, nil
}
