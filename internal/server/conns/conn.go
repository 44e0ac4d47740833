package conns

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Conn is a connection in a pool.
type Conn struct {
	*net.TCPConn
	pool  *Pool
	since time.Time
	// known is set once any request has shown a token, and trusted until the connection is next idle.
	known, trusted atomic.Bool
	// working counts the handlers that are not waiting for a body. rested is the connection's age when one last stopped.
	working, rested atomic.Int64
	// held is the connection's share of the pool's estimate, which recount keeps.
	held atomic.Int64

	mu     sync.Mutex
	closed bool
	// read is the bytes since a request last ended. streams and bodies are of the open requests over HTTP/2.
	read, streams, bodies int64
}

type contextKey struct{}

// Of returns the connection that a request came on, or nil under a server that keeps no pool.
func Of(ctx context.Context) *Conn {
	c, _ := ctx.Value(contextKey{}).(*Conn)
	return c
}

// Trust notes that the request has a good token. From here on, admission counts its memory. It does nothing on nil.
func (c *Conn) Trust() {
	if c != nil {
		c.known.Store(true)
		c.recount(func() { c.trusted.Store(true) })
	}
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 && !c.trusted.Load() {
		c.recount(func() { c.read += int64(n) })
	}
	return n, err
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.pool.remove(c)
	c.recount(func() { c.closed = true })
	return c.TCPConn.Close()
}

// recount makes a change, and works out afresh what the connection holds, so that no order of events leaves a remainder.
func (c *Conn) recount(change func()) {
	c.mu.Lock()
	change()
	var held int64
	if !c.closed && !c.trusted.Load() {
		held = min(c.read, MaxHeaderBytes)*heldPerByte + c.streams*heldPerStream + min(c.bodies, window)
	}
	grown := held - c.held.Swap(held)
	total := c.pool.held.Add(grown)
	c.mu.Unlock()
	if grown > 0 && total > maxHeld {
		c.pool.shed()
	}
}

// Track has a server tell the pool what its connections are doing.
func Track(s *http.Server) {
	s.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, contextKey{}, underTLS(c))
	}
	s.ConnState = func(nc net.Conn, state http.ConnState) {
		if c := underTLS(nc); c != nil && state == http.StateIdle {
			c.recount(func() { c.read = 0; c.trusted.Store(false) })
		}
	}
	next := s.Handler
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch c := Of(r.Context()); {
		case c == nil:
			next.ServeHTTP(w, r)
		case r.ProtoMajor > 1 && !c.trusted.Load():
			c.serveStream(w, r, next)
		default:
			c.serve(w, r, next)
		}
	})
}

// serve notes when the client waits for the server, and not the server for the client.
func (c *Conn) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	c.working.Add(1)
	defer c.rest()
	body := r.Body
	r.Body = awaitedBody{body, c}
	next.ServeHTTP(w, r)
	r.Body = body // net/http goes by its type to deal with what is unread.
}

func (c *Conn) rest() {
	c.rested.Store(int64(time.Since(c.since)))
	c.working.Add(-1)
}

type awaitedBody struct {
	io.ReadCloser
	conn *Conn
}

// Read implements io.Reader.
func (b awaitedBody) Read(p []byte) (int, error) {
	b.conn.rest()
	defer b.conn.working.Add(1)
	return b.ReadCloser.Read(p)
}

// serveStream counts a request over HTTP/2 until its reply is taken. Such a
// connection may never be idle, so each request that ends also gives back the bytes read.
func (c *Conn) serveStream(w http.ResponseWriter, r *http.Request, next http.Handler) {
	body := min(r.ContentLength, window)
	if body < 0 {
		body = window
	}
	c.recount(func() { c.streams++; c.bodies += body })
	defer c.recount(func() { c.streams--; c.bodies -= body; c.read = 0 })
	c.serve(w, r, next)
	if !c.trusted.Load() {
		_ = r.Body.Close() // A timer may keep the stream, and what is unread of it, long after the connection is cut.
		_ = http.NewResponseController(w).Flush()
	}
}

func underTLS(c net.Conn) *Conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	pooled, _ := c.(*Conn)
	return pooled
}
