package mcp

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/postern-mcp/postern/internal/value"
)

// progressInterval is also how long a call may take and still get plain JSON.
const progressInterval = time.Second

const eventStreamType = "text/event-stream"

// progress tells a client how many seconds its call has run, so that neither it
// nor a proxy gives up on a slow one. Steps are not counted: that would show a
// caller which of a tool's checks refused it.
type progress struct {
	w             http.ResponseWriter
	stop, stopped chan struct{}
	// streaming is true once an event has been sent.
	streaming bool
}

// startProgress returns nil unless the client asks for progress and can take a stream.
func (x *exchange) startProgress() *progress {
	token := x.message.meta.Get("progressToken")
	asked := is[value.String](token) || is[value.Number](token)
	if !asked || !strings.Contains(strings.Join(x.r.Header.Values("Accept"), ","), eventStreamType) {
		return nil
	}
	p := &progress{w: x.w.ResponseWriter, stop: make(chan struct{}), stopped: make(chan struct{})}
	go p.countSeconds(token)
	return p
}

func (p *progress) countSeconds(token value.Value) {
	defer close(p.stopped)
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for n := 1; ; n++ {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
			params := value.Object{{Name: "progressToken", Value: token}, {Name: "progress", Value: value.Int(n)}}
			p.sendEvent(value.JSON(value.Texts("jsonrpc", "2.0", "method", "notifications/progress").With("params", params)))
		}
	}
}

// finish stops the count and sends the answer, as an event if any went before it. p may be nil.
func (p *progress) finish(w *observed, a *answer) {
	if p != nil {
		close(p.stop)
		<-p.stopped
	}
	if p == nil || !p.streaming {
		a.send(w)
		return
	}
	w.status = a.status // The first event sent the header, past w.
	p.sendEvent(a.bytes())
}

func (p *progress) sendEvent(message []byte) {
	if !p.streaming {
		p.streaming = true
		p.w.Header().Set("Content-Type", eventStreamType)
		p.w.Header().Set("Cache-Control", "no-store")
		p.w.Header().Set("X-Accel-Buffering", "no")
	}
	// In JSON a line break can only be white space.
	line := bytes.Join(bytes.FieldsFunc(message, func(r rune) bool { return r == '\n' || r == '\r' }), nil)
	// An error means that the client has gone, and there is nobody to tell.
	_, _ = fmt.Fprintf(p.w, "event: message\ndata: %s\n\n", line)
	_ = http.NewResponseController(p.w).Flush()
}
