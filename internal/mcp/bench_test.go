package mcp_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/mcp"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// benchmark sends a request in each revision, and wants each answer to hold the text.
func benchmark(b *testing.B, f *fixture, want string, request func(revision string) *http.Request) {
	for _, revision := range []string{legacy, modern} {
		b.Run(revision, func(b *testing.B) {
			b.ReportAllocs()
			var body bytes.Buffer
			for b.Loop() {
				f.ran = f.ran[:0]
				body.Reset()
				f.handler.ServeHTTP(&httptest.ResponseRecorder{Body: &body}, request(revision))
				if !bytes.Contains(body.Bytes(), []byte(want)) {
					b.Fatalf("got %.300s", &body)
				}
			}
		})
	}
}

func withoutAccessLog(o *mcp.Options) { o.AccessLog = false }

func BenchmarkCall(b *testing.B) {
	f := newFixture(b, withoutAccessLog)
	benchmark(b, f, "structuredContent", func(revision string) *http.Request { return f.call(revision, "echo", `{"n":5,"text":"hello"}`) })
}

func BenchmarkList(b *testing.B) {
	f := newFixture(b, func(o *mcp.Options) {
		for i := range 1000 {
			another := o.Tools[0]
			another.Name = fmt.Sprint("a", i)
			o.Tools = append(o.Tools, another)
		}
	})
	f.signIn("user-1", "billing:pay")
	benchmark(b, f, `"a0"`, func(revision string) *http.Request { return f.request(revision, "tools/list") })
}

func BenchmarkRead(b *testing.B) {
	f := newFixture(b, withViews, withoutAccessLog)
	document := strings.Repeat("A line of a document.\n", 1000)
	f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) {
		return tool.Result{Text: document}, nil
	}
	benchmark(b, f, "A line", func(revision string) *http.Request {
		r := f.request(revision, "resources/read", `"uri":"t://n/7"`)
		r.Header.Set("Mcp-Name", "t://n/7")
		return r
	})
}
