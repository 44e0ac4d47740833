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

// sessionOrigin is where `postern dev` usually listens, so that the link to an approval leads there.
const sessionOrigin = "http://" + DefaultAddress

// SessionOptions says what of a catalog a Session runs, and for whom.
type SessionOptions struct {
	// Sides are the servers to start, where the catalog has anything for them.
	Sides []config.Side
	// Tools names those that can be called. The others are only listed, and their secrets stay unread.
	Tools []string
	// Adjust, if set, changes each tool before it is served.
	Adjust func(*catalog.Tool)
	// Scratch uses a chain and keys that Close removes, whatever the catalog's write section says.
	Scratch bool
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

func (s *Session) open(ctx context.Context, opts SessionOptions) error {
	stack, planned, openState := s.stack, *s.catalog, s.stack.openState
	if opts.Scratch {
		planned.Write, openState = nil, stack.openScratch
	}
	if err := openState(); err != nil {
		return err
	}
	login, err := newIssuer(stack.State, sessionOrigin, &planned, Options{As: opts.As, Logger: opts.Logger})
	if err != nil {
		return err
	}
	stack.closers = append(stack.closers, login.close)
	patch, err := stack.plan(&planned, login, sessionOrigin)
	if err != nil {
		return err
	}
	if !slices.Contains(opts.Sides, config.ReadSide) {
		stack.Read = nil
	}
	if !slices.Contains(opts.Sides, config.WriteSide) {
		stack.Write = nil
	}
	return startAdjusted(context.WithoutCancel(ctx), len(stack.endpoints()), opts.adjust, func(ctx context.Context) (err error) {
		s.handler, err = stack.assemble(ctx, patch, login, DefaultAddress, slog.New(s.causes))
		return err
	})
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

func (o SessionOptions) adjust(c *catalog.Catalog) {
	for _, t := range slices.Concat(c.ReadTools(), c.WriteTools()) {
		if !slices.Contains(o.Tools, t.Name) {
			t.Idle()
		}
		if o.Adjust != nil {
			o.Adjust(t)
		}
	}
	// The servers' own limits share them out among callers, and here is one.
	c.Read.Rate = ratelimit.Rate{}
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
