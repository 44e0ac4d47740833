package faults

import (
	"bytes"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// Link is a TCP relay that can lose one chosen request, or its reply.
type Link struct {
	addr   string
	server string
	armed  atomic.Pointer[trap]
}

// Loss chooses a message. Texts are sought within one read, whatever their case.
type Loss struct {
	// Holds and Lacks describe a request. With neither, any fits.
	Holds, Lacks []string
	// Then moves the aim to the next request on that connection that holds this text.
	Then string
	// Reply lets the request through, and loses the reply.
	Reply bool
	// Silent leaves the client waiting, where otherwise its connection is cut.
	Silent bool
}

type trap struct {
	Loss
	fired atomic.Bool
}

// NewLink relays to a server's host and port.
func NewLink(t testing.TB, server string) *Link {
	t.Helper()
	l := &Link{server: server}
	l.addr = testbed.ServeTCP(t, l.relay)
	return l
}

// Addr is where clients connect.
func (l *Link) Addr() string { return l.addr }

// Lose loses the next message that fits, in place of any loss still to come.
// The function that it returns reports whether it has.
func (l *Link) Lose(loss Loss) (fired func() bool) {
	next := &trap{Loss: loss}
	l.armed.Store(next)
	return next.fired.Load
}

func (l *Link) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.server)
	if err != nil {
		return
	}
	ctx, cut := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})
	c := &connection{link: l}
	var directions sync.WaitGroup
	directions.Go(func() {
		if silent := pump(server, client, c.losesRequest); silent {
			_, _ = io.Copy(io.Discard, client) // Until the client gives up.
		}
		cut()
	})
	directions.Go(func() {
		if silent := pump(client, server, c.losesReply); !silent {
			cut()
		}
	})
	directions.Wait()
}

// pump copies until the connection ends or a message is lost. Nothing gets past a lost one.
func pump(to io.Writer, from io.Reader, loses func([]byte) *trap) (silent bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return false
		}
		if sprung := loses(buffer[:n]); sprung != nil {
			sprung.fired.Store(true)
			return sprung.Silent
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return false
		}
	}
}

// connection is how far one connection has come towards a loss.
type connection struct {
	link *Link
	// following is the trap whose Then is awaited.
	following *trap
	// doomed is the trap that takes the next reply.
	doomed atomic.Pointer[trap]
}

func (c *connection) losesRequest(request []byte) *trap {
	armed := c.link.armed.Load()
	if armed == nil || !c.hits(armed, bytes.ToLower(request)) || !c.link.armed.CompareAndSwap(armed, nil) {
		return nil
	}
	if armed.Reply {
		c.doomed.Store(armed)
		return nil
	}
	return armed
}

func (c *connection) losesReply([]byte) *trap { return c.doomed.Load() }

func (c *connection) hits(armed *trap, request []byte) bool {
	holds := func(text string) bool { return bytes.Contains(request, bytes.ToLower([]byte(text))) }
	if c.following == armed {
		return holds(armed.Then)
	}
	if slices.ContainsFunc(armed.Holds, func(text string) bool { return !holds(text) }) || slices.ContainsFunc(armed.Lacks, holds) {
		return false
	}
	c.following = armed
	return armed.Then == ""
}
