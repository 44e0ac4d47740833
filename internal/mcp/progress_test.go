package mcp_test

import (
	"context"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

type flushWatcher struct {
	*httptest.ResponseRecorder
	flushed func()
}

func (w flushWatcher) Flush() { w.flushed() }

func TestASlowCallReportsProgressAndThenItsError(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	flushed := make(chan struct{})
	f.run = func(context.Context, tool.Call, value.Object) (tool.Result, error) {
		<-flushed
		return tool.Result{}, tool.Errorf(tool.Rejected, "No.")
	}
	r := f.call(legacy, "echo", "", `"_meta":{"progressToken":"a\n\nb"}`)
	r.Header.Set("Accept", "application/json, text/event-stream")
	w := flushWatcher{httptest.NewRecorder(), sync.OnceFunc(func() { close(flushed) })}
	f.handler.ServeHTTP(w, r)

	events := strings.Split(strings.TrimSuffix(w.Body.String(), "\n\n"), "\n\n")
	const first = "event: message\n" + `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"a\n\nb","progress":1}}`
	last := events[len(events)-1]
	if w.Header().Get("Content-Type") != "text/event-stream" || events[0] != first || !strings.Contains(last, `"isError":true`) || strings.Count(last, "\n") != 1 {
		t.Errorf("got %v and %q", w.Header(), events)
	}
}
