package testbed

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay is one address before a server, as a load balancer or a DNS name is.
type Relay struct {
	addr     string
	target   atomic.Pointer[string]
	requests atomic.Int64
	// greet may change the first bytes that the server sends on a connection.
	greet func([]byte)
}

// NewRelay relays to a host and port. Greet may be nil.
func NewRelay(t testing.TB, target string, greet func([]byte)) *Relay {
	t.Helper()
	r := &Relay{greet: greet}
	r.PointAt(target)
	r.addr = ServeTCP(t, r.relay)
	return r
}

// ServeTCP serves each connection to the loopback address that it returns.
// When the test ends it cancels ctx, and waits for them.
func ServeTCP(t testing.TB, serve func(ctx context.Context, client net.Conn)) (addr string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		listener.Close()
		serving.Wait()
	})
	serving.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { serve(ctx, client) })
		}
	})
	return listener.Addr().String()
}

// Addr is where clients connect.
func (r *Relay) Addr() string { return r.addr }

// PointAt sends new connections elsewhere, and leaves the open ones as they are.
func (r *Relay) PointAt(target string) { r.target.Store(&target) }

// Requests counts what clients have sent, one for each round trip.
func (r *Relay) Requests() int64 { return r.requests.Load() }

type counter struct{ *atomic.Int64 }

func (c counter) Write(data []byte) (int, error) {
	c.Add(1)
	return len(data), nil
}

func (r *Relay) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", *r.target.Load())
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, io.TeeReader(client, counter{&r.requests}))
	}()
	first := make([]byte, 4096)
	n, _ := server.Read(first)
	if r.greet != nil && n > 0 {
		r.greet(first[:n])
	}
	_, _ = client.Write(first[:n])
	_, _ = io.Copy(client, server)
}
