package chain

import (
	"bytes"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

// fault is what happens to the next COMMIT.
type fault int32

const (
	noFault fault = iota
	loseRequest
	loseReply
)

// proxy stands between a chain and the test's PostgreSQL.
type proxy struct {
	// store reaches the database through the proxy.
	store  string
	target string
	// next is spent by the COMMIT that it hits.
	next atomic.Int32
	// downAfter makes the proxy go down at the fault.
	downAfter, down atomic.Bool
	// requests counts what clients send, one for each round trip.
	requests atomic.Int32
}

func startProxy(t *testing.T, store string) *proxy {
	t.Helper()
	address, err := url.Parse(store)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { must(t, listener.Close()) })
	p := &proxy{target: address.Host}
	address.Host, address.RawQuery = listener.Addr().String(), "sslmode=disable"
	p.store = address.String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(client)
		}
	}()
	return p
}

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	if p.down.Load() {
		return
	}
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()
	// The client is cut only once the reply has come, or its cancel request could stop the COMMIT.
	var losesReply atomic.Bool
	go func() {
		defer client.Close()
		for reply := make([]byte, 1<<16); ; {
			n, err := server.Read(reply)
			if err != nil || losesReply.Load() {
				return
			}
			_, _ = client.Write(reply[:n])
		}
	}()
	buffer := make([]byte, 1<<20)
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		request, hit := buffer[:n], noFault
		if !bytes.Contains(request, []byte("-- ping")) {
			p.requests.Add(1)
		}
		if bytes.Contains(request, []byte("COMMIT\x00")) {
			hit = fault(p.next.Swap(int32(noFault)))
		}
		if hit != noFault {
			p.down.Store(p.downAfter.Load())
			losesReply.Store(true)
		}
		if hit == loseRequest {
			return
		}
		if _, err := server.Write(request); err != nil {
			return
		}
	}
}
