package mcp

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/internal/value"
)

// progressInterval is also how long a call may take and still get plain JSON.
const progressInterval = time.Second

// runAndReply tells a client that asks for progress how many seconds its call
// has run, so that neither it nor a proxy gives up on a slow one. Steps are not
// counted: that would show a caller which of a tool's checks refused it.
func (x *exchange) runAndReply() {
	token := x.progressToken()
	if token == nil {
		x.reply(x.run())
		return
	}
	stream := &eventStream{w: x.w.ResponseWriter}
	ran, silent := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(silent)
		stream.countSeconds(token, ran)
	}()
	members, err := x.run()
	close(ran)
	<-silent
	if !stream.open {
		x.reply(members, err)
		return
	}
	last := &answer{header: http.Header{}}
	x.w.ResponseWriter = last
	x.reply(members, err)
	stream.send(last.body)
}

// progressToken is nil unless the client asks for progress and can take a stream.
func (x *exchange) progressToken() value.Value {
	meta, _ := x.message.params.Get("_meta").(value.Object)
	switch token := meta.Get("progressToken").(type) {
	case value.String, value.Number:
		if x.message.method == mcp.MethodToolsCall && strings.Contains(strings.Join(x.r.Header.Values("Accept"), ","), eventStreamType) {
			return token
		}
	}
	return nil
}

const eventStreamType = "text/event-stream"

// eventStream is a response of server-sent events, which begins with the first.
type eventStream struct {
	w    http.ResponseWriter
	open bool
}

func (s *eventStream) countSeconds(token value.Value, until <-chan struct{}) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for n := 1; ; n++ {
		select {
		case <-until:
			return
		case <-ticker.C:
			params := value.Object{{Name: "progressToken", Value: token}, {Name: "progress", Value: value.Int(n)}}
			s.send(value.JSON(texts("jsonrpc", "2.0", "method", "notifications/progress").With("params", params)))
		}
	}
}

func (s *eventStream) send(message []byte) {
	if !s.open {
		s.open = true
		s.w.Header().Set("Content-Type", eventStreamType)
		s.w.Header().Set("Cache-Control", "no-store")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	// In JSON a line break can only be white space.
	line := bytes.Join(bytes.FieldsFunc(message, func(r rune) bool { return r == '\n' || r == '\r' }), nil)
	// An error means that the client has gone, and there is nobody to tell.
	_, _ = fmt.Fprintf(s.w, "event: message\ndata: %s\n\n", line)
	_ = http.NewResponseController(s.w).Flush()
}
