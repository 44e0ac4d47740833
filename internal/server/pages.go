package server

import (
	"context"
	"log/slog"

	"github.com/postern-mcp/postern/internal/server/conns"
)

// servePages gives the pages their own listener, if there are any. They stay
// up while calls drain, and stop then lets a decision under way finish.
func (o Options) servePages(pool *conns.Pool, failed chan<- error) (stop func(), err error) {
	if o.Pages == nil {
		return func() {}, nil
	}
	listener, err := listen(o.PagesListen, pool, o.Logger)
	if err != nil {
		return nil, err
	}
	server := HTTP(o.Pages)
	server.ErrorLog = slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn)
	go func() { failed <- server.Serve(listener) }()
	o.Logger.Info("serving the pages", "pages", listener.Addr().String())
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), usual.header)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}, nil
}
