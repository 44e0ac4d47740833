// Package server runs a server as a process: its listeners, its probes, its
// logs, and the drain when it is told to stop.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/server/conns"
	"github.com/postern-mcp/postern/internal/server/telemetry/export"
)

const probeTimeout = 2 * time.Second

// Options describes what to serve.
type Options struct {
	// Listen is Handler's address, and Admin that of the probes.
	Listen  config.Listener
	Admin   setting.Setting
	Handler http.Handler
	Second  Second
	// Ready, if set, says why the server cannot do its job at the moment.
	Ready func(context.Context) error
	// Watch follows the catalog's files until its context ends.
	Watch func(context.Context)
	// Drain says how long the longest call can take.
	Drain  func() time.Duration
	Logger *slog.Logger
}

// Run serves until ctx ends, and then lets the calls in flight finish.
func Run(ctx context.Context, o Options) error {
	pool := conns.NewPool(o.Logger)
	public, err := listen(o.Listen, pool, o.Logger)
	if err != nil {
		return err
	}
	defer public.Close()
	admin, err := listen(config.Listener{Address: o.Admin}, pool, o.Logger)
	if err != nil {
		return err
	}
	defer admin.Close()
	var draining atomic.Bool
	calls, probes := HTTP(o.Handler), HTTP(o.probes(&draining))
	calls.ErrorLog = slog.NewLogLogger(o.Logger.Handler(), slog.LevelWarn)
	probes.ErrorLog = calls.ErrorLog
	defer probes.Close()
	defer calls.Close()

	failed := make(chan error, 3)
	stopSecond, err := o.Second.serve(pool, failed, o.Logger)
	if err != nil {
		return err
	}
	defer stopSecond()
	go func() { failed <- calls.Serve(public) }()
	go func() { failed <- probes.Serve(admin) }()
	o.Logger.Info("serving", "listen", public.Addr().String(), "admin", admin.Addr().String())
	watching, stopWatching := context.WithCancel(ctx)
	go o.Watch(watching)
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	stopWatching()
	draining.Store(true)
	longest := o.Drain()
	o.Logger.Info("draining", "at_most", longest.String())
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), longest)
	defer cancel()
	if calls.Shutdown(drain) != nil {
		err = errors.Join(err, fmt.Errorf("calls were still running after %s", longest))
	}
	return err
}

func (o Options) probes(draining *atomic.Bool) http.Handler {
	router := chi.NewRouter()
	router.Method(http.MethodGet, "/metrics", export.Metrics())
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	router.Get("/readyz", func(w http.ResponseWriter, r *http.Request) {
		if draining.Load() {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		if o.Ready != nil {
			ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
			defer cancel()
			if err := o.Ready(ctx); err != nil {
				o.Logger.Warn("not ready", "error", err)
				http.Error(w, "not ready; the log says why", http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	})
	return router
}
