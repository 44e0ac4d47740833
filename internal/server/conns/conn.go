package conns

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Conn is a connection in a pool. Its own methods do nothing on nil, which
// is what a request has under a server that keeps no pool.
type Conn struct {
	*net.TCPConn
	pool  *Pool
	since time.Time
	// known is set once any request has shown a token, and trusted until the connection is next idle.
	known, trusted atomic.Bool
	calls          atomic.Int32
	held, streams  atomic.Int64
}

type contextKey struct{}

// Of returns the connection that a request came on, or nil.
func Of(ctx context.Context) *Conn {
	c, _ := ctx.Value(contextKey{}).(*Conn)
	return c
}

// Trust notes that the request has a good token. From here on, admission counts its memory.
func (c *Conn) Trust() {
	if c != nil {
		c.known.Store(true)
		c.trusted.Store(true)
		c.holdNothing()
	}
}

// BeginCall keeps the connection open until EndCall.
func (c *Conn) BeginCall() {
	if c != nil {
		c.calls.Add(1)
	}
}

// EndCall undoes BeginCall.
func (c *Conn) EndCall() {
	if c != nil {
		c.calls.Add(-1)
	}
}

// Read implements net.Conn.
func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if n > 0 && !c.trusted.Load() {
		c.hold(int64(n) * heldPerByte)
	}
	return n, err
}

// Close implements net.Conn.
func (c *Conn) Close() error {
	c.pool.remove(c)
	c.holdNothing()
	return c.TCPConn.Close()
}

func (c *Conn) hold(bytes int64) {
	c.held.Add(bytes)
	if c.pool.held.Add(bytes) > maxHeld {
		c.pool.shed()
	}
}

func (c *Conn) holdNothing() { c.pool.held.Add(-c.held.Swap(0)) }

// Track has a server tell the pool what its connections are doing.
func Track(s *http.Server) {
	s.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, contextKey{}, underTLS(c))
	}
	s.ConnState = func(nc net.Conn, state http.ConnState) {
		if c := underTLS(nc); c != nil && (state == http.StateIdle || state == http.StateClosed) {
			c.trusted.Store(false)
			c.holdNothing()
		}
	}
	next := s.Handler
	s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c := Of(r.Context()); r.ProtoMajor > 1 && c != nil && !c.trusted.Load() {
			c.serveStream(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// serveStream counts a request over HTTP/2 until its reply is taken. Such a
// connection may never be idle, so each request that ends also gives back the bytes.
func (c *Conn) serveStream(w http.ResponseWriter, r *http.Request, next http.Handler) {
	c.streams.Add(1)
	c.hold(heldPerStream)
	next.ServeHTTP(w, r)
	if !c.trusted.Load() {
		_ = http.NewResponseController(w).Flush()
	}
	c.holdNothing()
	if others := c.streams.Add(-1); !c.trusted.Load() {
		c.hold(others * heldPerStream)
	}
}

func underTLS(c net.Conn) *Conn {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	pooled, _ := c.(*Conn)
	return pooled
}
