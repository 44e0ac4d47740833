package server

import (
	"net/http"
	"time"

	"github.com/postern-mcp/postern/internal/server/conns"
)

// maxFrameBytes is the least that HTTP/2 allows. A connection keeps a buffer as large as its largest frame.
const maxFrameBytes = 16 << 10

// patience is how long a client may take over each part of an exchange.
type patience struct{ header, request, reply, idle time.Duration }

var usual = patience{header: 10 * time.Second, request: 30 * time.Second, reply: 30 * time.Second, idle: 2 * time.Minute}

// HTTP returns a server with Postern's bounds on clients.
func HTTP(handler http.Handler) *http.Server { return usual.server(handler) }

func (p patience) server(handler http.Handler) *http.Server {
	s := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: p.header,
		ReadTimeout:       p.request,
		// This is for what net/http writes by itself. A handler's reply gets its own time.
		WriteTimeout:   p.reply,
		IdleTimeout:    p.idle,
		MaxHeaderBytes: conns.MaxHeaderBytes,
		HTTP2:          &http.HTTP2Config{WriteByteTimeout: p.reply, MaxReadFrameSize: maxFrameBytes},
	}
	conns.Track(s)
	s.Handler = p.timeReplies(s.Handler)
	return s
}

// timeReplies starts the clock at a reply's first byte and not at the request,
// so that a call may run for as long as its tool allows.
func (p patience) timeReplies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := &timedReply{ResponseWriter: w, allowed: p.reply}
		if r.ProtoMajor > 1 {
			// An HTTP/2 stream ends at its deadline even if nothing is being written.
			reply.stopClock()
		}
		next.ServeHTTP(reply, r)
		// What is still buffered is sent after this.
		reply.startClock()
	})
}

// timedReply allows so long for a whole reply, or for each flushed part of a stream.
type timedReply struct {
	http.ResponseWriter
	allowed time.Duration
	running bool
}

// Write implements http.ResponseWriter.
func (t *timedReply) Write(p []byte) (int, error) {
	t.startClock()
	return t.ResponseWriter.Write(p)
}

// FlushError is what http.ResponseController calls to flush.
func (t *timedReply) FlushError() error {
	t.startClock()
	defer t.stopClock()
	return http.NewResponseController(t.ResponseWriter).Flush()
}

// Unwrap lets http.ResponseController reach the connection.
func (t *timedReply) Unwrap() http.ResponseWriter { return t.ResponseWriter }

func (t *timedReply) startClock() {
	if !t.running {
		t.setDeadline(time.Now().Add(t.allowed))
	}
}

func (t *timedReply) stopClock() { t.setDeadline(time.Time{}) }

func (t *timedReply) setDeadline(at time.Time) {
	t.running = !at.IsZero()
	// It fails only on a connection that is closed already.
	_ = http.NewResponseController(t.ResponseWriter).SetWriteDeadline(at)
}
