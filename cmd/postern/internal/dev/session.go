package dev

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/server/ratelimit"
	"github.com/postern-mcp/postern/tool"
)

// SessionOptions says what of a catalog a Session runs, and for whom.
type SessionOptions struct {
	// Sides are the servers to start, where the catalog has anything for them.
	Sides []config.Side
	// Tools names those that can be called. The others are only listed, and their secrets stay unread.
	Tools []string
	// Adjust, if set, changes each tool before it is served.
	Adjust func(*catalog.Tool)
	// Scratch uses a chain and keys that Close removes, whatever the catalog's write section says. Accounts are still dev's.
	Scratch bool
	// DryRun has each write only say what it would do.
	DryRun bool
	// As gives the caller's Subject, Email and Groups.
	As     tool.Caller
	Logger *slog.Logger
}

// Session is a Stack without a port: requests go straight to its handler.
type Session struct {
	stack   *Stack
	handler http.Handler
	catalog *catalog.Catalog
	tools   []string
	causes  *causes
}

// Open starts a session, which must be closed.
func Open(ctx context.Context, declared *catalog.Catalog, opts SessionOptions) (*Session, error) {
	s := &Session{stack: &Stack{Catalog: declared.File}, catalog: declared, tools: opts.Tools, causes: &causes{Handler: opts.Logger.Handler()}}
	if err := s.open(ctx, opts); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close lets the records of its calls reach the chain, and then stops.
func (s *Session) Close() error { return s.stack.Close() }

func (s *Session) open(ctx context.Context, opts SessionOptions) (err error) {
	stack, planned := s.stack, *s.catalog
	if opts.Scratch {
		planned.Write, err = nil, stack.openScratch()
	} else {
		stack.State, err = openState(stack.Catalog)
	}
	if err != nil {
		return err
	}
	login, err := s.openLogin(opts)
	if err != nil {
		return err
	}
	stack.closers = append(stack.closers, login.close)
	patch, err := stack.plan(&planned, login, login.origin)
	if err != nil {
		return err
	}
	if !slices.Contains(opts.Sides, config.ReadSide) {
		stack.Read = nil
	}
	if !slices.Contains(opts.Sides, config.WriteSide) {
		stack.Write = nil
	}
	return startAdjusted(catalog.Loaded(context.WithoutCancel(ctx), s.catalog), len(stack.endpoints()), opts.adjust, func(ctx context.Context) (err error) {
		s.handler, err = stack.assemble(ctx, patch, login, DefaultAddress, slog.New(s.causes))
		return err
	})
}

// openLogin takes the address of `postern dev`, so that a link to approve or to connect leads there.
func (s *Session) openLogin(opts SessionOptions) (_ *issuer, err error) {
	state, running := s.stack.State, s.catalog
	if len(usedAccounts(running)) > 0 {
		// An idle tool, or one with a stand-in, needs no account and none of its secrets.
		if running, err = s.catalog.Again(); err != nil {
			return nil, err
		}
		opts.adjustTools(running)
	}
	if opts.Scratch && len(usedAccounts(running)) > 0 {
		if state, err = openState(s.catalog.File); err != nil {
			return nil, err
		}
	}
	return newIssuer(state, "http://"+state.address(), s.catalog, running, Options{As: opts.As, Logger: opts.Logger})
}

// startAdjusted fails unless each of the servers takes the adjustment, since a
// test with replies would otherwise reach the real backend.
func startAdjusted(ctx context.Context, servers int, adjust func(*catalog.Catalog), start func(context.Context) error) error {
	err := start(catalog.Adjusting(ctx, func(c *catalog.Catalog) { adjust(c); servers-- }))
	if err == nil && servers > 0 {
		return errors.New("a server started on the catalog as it is written, so no call was made; this is a bug in Postern")
	}
	return err
}

func (s *Stack) openScratch() error {
	dir, err := os.MkdirTemp("", "postern-")
	if err != nil {
		return err
	}
	s.State, s.closers = State(dir), append(s.closers, func() error { return os.RemoveAll(dir) })
	return s.State.create()
}

func (o SessionOptions) adjustTools(c *catalog.Catalog) {
	for _, t := range c.Tools() {
		if !slices.Contains(o.Tools, t.Name) {
			t.Idle()
		}
		if o.Adjust != nil {
			o.Adjust(t)
		}
	}
}

func (o SessionOptions) adjust(c *catalog.Catalog) {
	o.adjustTools(c)
	// The servers' own limits share them out among callers, and here is one.
	c.Read.Rate, c.DryRun = ratelimit.Rate{}, o.DryRun
	if c.Write == nil {
		return
	}
	c.Write.Rate = ratelimit.Rate{}
	if o.Scratch {
		c.Write.Secrets, c.Write.Audit.PreviousKeys, c.Write.Notify = c.Write.Secrets[:1], nil, nil
	}
}

// Serves reports whether one of the servers runs.
func (s *Session) Serves(side config.Side) bool { return s.endpoint(side) != nil }

func (s *Session) endpoint(side config.Side) *Endpoint {
	if side == config.ReadSide {
		return s.stack.Read
	}
	return s.stack.Write
}

// Post sends one JSON-RPC message to a server that runs, and returns the body
// of the response. It is safe for concurrent use.
func (s *Session) Post(ctx context.Context, side config.Side, header http.Header, message []byte) []byte {
	endpoint := s.endpoint(side)
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, endpoint.URL, bytes.NewReader(message))
	maps.Copy(request.Header, header)
	request.Header.Set("Authorization", "Bearer "+endpoint.Token)
	request.Header.Set("Content-Type", "application/json")
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, request)
	return response.Body.Bytes()
}
