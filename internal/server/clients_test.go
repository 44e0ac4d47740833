package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"
)

const (
	brief = 50 * time.Millisecond
	// ample is far longer than any test takes.
	ample = time.Minute
)

func start(t *testing.T, p patience, h2 bool, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.Config, server.EnableHTTP2 = p.server(handler), h2
	if h2 {
		server.TLS = &tls.Config{NextProtos: []string{"h2"}}
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server
}

func inBothProtocols(t *testing.T, test func(t *testing.T, h2 bool)) {
	t.Parallel()
	for name, h2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, h2)
		})
	}
}

func TestAClientThatSendsSlowlyIsCutOff(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		patience
		sent, trickled string
	}{
		"nothing":    {patience{brief, ample, ample, ample}, "", ""},
		"headers":    {patience{brief, ample, ample, ample}, "POST / HTTP/1.1\r\nHost: a\r\nX: ", "x"},
		"a body":     {patience{ample, brief, ample, ample}, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 999999\r\n\r\n", "x"},
		"no request": {patience{ample, ample, ample, brief}, "GET / HTTP/1.1\r\nHost: a\r\n\r\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t, c.patience, false, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			go func() {
				for _, err := io.WriteString(conn, c.sent); err == nil; _, err = io.WriteString(conn, c.trickled) {
					time.Sleep(brief / 10)
				}
			}()
			_ = conn.SetReadDeadline(time.Now().Add(ample / 2))
			if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Error("the connection is still open")
			}
		})
	}
}

func TestAClientThatNeverReadsIsCutOff(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, h2 bool) {
		failed := make(chan error, 1)
		server := start(t, patience{ample, ample, time.Second, ample}, h2, func(w http.ResponseWriter, _ *http.Request) {
			var err error
			for part := make([]byte, 64<<10); err == nil; {
				_, err = w.Write(part)
			}
			failed <- err
		})
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		select {
		case <-failed:
		case <-time.After(ample / 2):
			t.Error("the server is still writing")
		}
	})
}

func TestALongCallStillAnswers(t *testing.T) {
	inBothProtocols(t, func(t *testing.T, h2 bool) {
		const allowed = time.Second
		server := start(t, patience{allowed, allowed, allowed, ample}, h2, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(allowed + brief)
			fmt.Fprint(w, "progress, ")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(allowed + brief)
			fmt.Fprint(w, "ended by ", r.Context().Err())
		})
		response, err := server.Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if got, err := io.ReadAll(response.Body); string(got) != "progress, ended by <nil>" || (response.ProtoMajor == 2) != h2 {
			t.Errorf("got %q and %v over %s", got, err, response.Proto)
		}
	})
}

// A connection keeps a buffer as large as its largest frame, which no count of its requests sees.
func TestHTTP2FramesAreSmall(t *testing.T) {
	server := start(t, usual, true, http.NotFound)
	roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	conn, err := tls.Dial("tcp", server.Listener.Addr().String(), &tls.Config{RootCAs: roots, NextProtos: []string{"h2"}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	first := make([]byte, 1<<10)
	const maxFrameSize = "\x00\x05\x00\x00\x40\x00" // RFC 9113, section 6.5.2: setting 5 is 16,384.
	if n, err := conn.Read(first); err != nil || !bytes.Contains(first[:n], []byte(maxFrameSize)) {
		t.Errorf("the server's settings are %x, %v", first[:n], err)
	}
}
