package conformance

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

const (
	text     = `{"type":"text","text":"A text."}`
	image    = `{"type":"image","mimeType":"image/png","data":"iVBORw0KGgo="}`
	audio    = `{"type":"audio","mimeType":"audio/wav","data":"UklGRg=="}`
	resource = `{"type":"resource","resource":{"uri":"test://embedded","mimeType":"text/plain","text":"A resource."}}`
)

// startUpstream serves the tools that the catalog names. The slow one answers once it is released.
func startUpstream(t *testing.T, released <-chan struct{}) string {
	blocks := func(blocks ...string) upstreamtest.Handler {
		return upstreamtest.Answer(`{"content":[` + strings.Join(blocks, ",") + `]}`)
	}
	tools := map[string]upstreamtest.Handler{
		"text": blocks(text), "image": blocks(image), "audio": blocks(audio), "resource": blocks(resource), "mixed": blocks(text, image, resource),
		"echo":  upstreamtest.Echo,
		"error": upstreamtest.Answer(`{"isError":true,"content":[` + text + `]}`),
		"asks":  upstreamtest.Answer(`{"resultType":"input_required","inputRequests":{"name":{"method":"elicitation/create","params":{}}}}`),
		"slow": func(w http.ResponseWriter, r upstreamtest.Request) {
			<-released
			blocks(text)(w, r)
		},
		"logs": func(w http.ResponseWriter, r upstreamtest.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			const logged = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"A line."}}`
			fmt.Fprintf(w, "data: %s\n\ndata: %s\n\n", logged, r.Result(`{"content":[`+text+`]}`))
		},
	}
	var listed []string
	for name := range tools {
		listed = append(listed, fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`, name))
	}
	upstream := upstreamtest.Start(t, upstreamtest.Modern)
	upstream.On("tools/list", upstreamtest.Answer(`{"tools":[`+strings.Join(listed, ",")+`]}`))
	upstream.On("tools/call", func(w http.ResponseWriter, r upstreamtest.Request) { tools[r.Params.Name](w, r) })
	return upstream.URL
}

// progressWatch closes enough when the three notifications that the suite wants have passed the proxy.
type progressWatch struct {
	seen   atomic.Int64
	enough chan struct{}
	once   sync.Once
}

func (p *progressWatch) release() { p.once.Do(func() { close(p.enough) }) }

type watched struct {
	http.ResponseWriter
	watch *progressWatch
}

func (w watched) Write(p []byte) (int, error) {
	if w.watch.seen.Add(int64(bytes.Count(p, []byte("notifications/progress")))) >= 3 {
		w.watch.release()
	}
	return w.ResponseWriter.Write(p)
}

func (w watched) Unwrap() http.ResponseWriter { return w.ResponseWriter }
