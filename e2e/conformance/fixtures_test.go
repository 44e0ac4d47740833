package conformance

import (
	"bytes"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

//go:embed testdata/services.yaml
var services string

const (
	text     = `{"type":"text","text":"A text."}`
	image    = `{"type":"image","mimeType":"image/png","data":"iVBORw0KGgo="}`
	audio    = `{"type":"audio","mimeType":"audio/wav","data":"UklGRg=="}`
	resource = `{"type":"resource","resource":{"uri":"test://embedded","mimeType":"text/plain","text":"A resource."}}`
)

// startServer starts postern-read, and returns the URL of a proxy that signs in for the suite.
func startServer(t *testing.T) string {
	watch := &progressWatch{enough: make(chan struct{})}
	d := harness.Deploy(t, harness.Options{
		Services: services,
		// Only a write server would use these.
		RedisURL: "unused", AuditStore: "sqlite:" + filepath.Join(t.TempDir(), "audit.db"),
	})
	d.Read.Env = append(d.Read.Env, "UPSTREAM_URL="+startUpstream(t, watch.enough))
	t.Cleanup(watch.release)
	target, err := url.Parse(d.Read.Start(t).URL)
	harness.Must(t, err)
	token := d.Read.Token(t, harness.Identity{Subject: "suite", Scopes: []string{"test:read"}})

	// Host and Origin pass as they came, so that it is Postern that judges them.
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
		r.Out.Header.Set("Authorization", "Bearer "+token)
	}}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.ServeHTTP(watched{w, watch}, r)
	}))
	t.Cleanup(front.Close)
	return front.URL + target.Path
}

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
