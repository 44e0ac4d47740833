package conns

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
)

// Each request of a stranger costs far more than its compressed headers, and it need never take the reply.
func TestAStrangersStreamsAreBoundedAndACallersAreNot(t *testing.T) {
	const streams = maxHeld/heldPerStream + 100
	for _, trusted := range []bool{false, true} {
		release, arrivals := make(chan struct{}), make(chan error, 2*streams)
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if trusted {
				Of(r.Context()).Trust()
			}
			if r.URL.Path == "/wait" {
				arrivals <- nil
				<-release
			}
		}))
		server.Listener, server.EnableHTTP2 = NewPool(slog.New(slog.DiscardHandler)).Listener(server.Listener.(*net.TCPListener)), true
		Track(server.Config)
		server.StartTLS()
		post := func(path string) error {
			reply, err := server.Client().Post(server.URL+path, "", io.MultiReader()) // Such a body is never sent again.
			if err != nil {
				return err
			}
			return reply.Body.Close()
		}
		var cut error
		var calls sync.WaitGroup
		for range streams {
			if err := post("/"); err != nil {
				t.Fatalf("a request that came alone got %v", err)
			}
		}
		for sent := 0; sent < streams && cut == nil; sent++ {
			calls.Go(func() { arrivals <- post("/wait") })
			cut = <-arrivals
		}
		close(release)
		calls.Wait()
		server.Close()
		if (cut == nil) != trusted {
			t.Errorf("trusted: %t; got %v", trusted, cut)
		}
	}
}

func TestAStrangersUnreadBodyIsDropped(t *testing.T) {
	bodies := make(chan io.Reader, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = r.Body.Read(make([]byte, 1)) // The rest came in the same frame.
		bodies <- r.Body
	}))
	server.Listener, server.EnableHTTP2 = NewPool(slog.New(slog.DiscardHandler)).Listener(server.Listener.(*net.TCPListener)), true
	Track(server.Config)
	server.StartTLS()
	defer server.Close()
	reply, err := server.Client().Post(server.URL, "", strings.NewReader("a body"))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if kept, _ := io.ReadAll(<-bodies); len(kept) > 0 {
		t.Errorf("the server still holds %q", kept)
	}
}
