package conns

import (
	"bytes"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// waiting is a server whose path /wait answers only once release is called, as if it asked a slow provider.
type waiting struct {
	*httptest.Server
	pool     *Pool
	arrivals chan struct{}
	release  func()
}

func startWaiting(t *testing.T, h2 bool) waiting {
	released := make(chan struct{})
	s := waiting{pool: NewPool(slog.New(slog.DiscardHandler)), arrivals: make(chan struct{}, maxOpen), release: sync.OnceFunc(func() { close(released) })}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			s.arrivals <- struct{}{}
			<-released
		}
		_, _ = io.Copy(io.Discard, r.Body)
	}))
	s.Listener, s.EnableHTTP2 = s.pool.Listener(s.Listener.(*net.TCPListener)), h2
	Track(s.Config)
	if h2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	t.Cleanup(s.release)
	return s
}

// client has a connection of its own.
func (s waiting) client() *http.Client {
	transport := &http.Transport{ForceAttemptHTTP2: true}
	if s.EnableHTTP2 {
		transport.TLSClientConfig = &tls.Config{RootCAs: s.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs}
	}
	return &http.Client{Transport: transport, Timeout: time.Minute}
}

func (s waiting) post(client *http.Client, path string, body io.Reader) error {
	reply, err := client.Post(s.URL+path, "", body)
	if err != nil {
		return err
	}
	return reply.Body.Close()
}

func (s waiting) flood(t *testing.T, start string) {
	for range maxOpen {
		c, err := net.Dial("tcp", s.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = c.Close() })
		_, _ = io.WriteString(c, start) // The server may have closed it already.
	}
}

// A refresh that loses its reply ends the sign-in, and neither it nor a probe shows a token.
func TestAFloodCutsNoRequestThatTheServerIsAtWorkOn(t *testing.T) {
	s, answered := startWaiting(t, false), make(chan error, 1)
	go func() { answered <- s.post(s.client(), "/wait", nil) }()
	<-s.arrivals
	s.flood(t, "POST / HTTP/1.1\r\nX: ")
	if err := s.post(s.client(), "/", nil); err != nil {
		t.Errorf("a new request got %v", err)
	}
	s.release()
	if err := <-answered; err != nil {
		t.Errorf("the request under way got %v", err)
	}
}

func TestStrangersThatKeepTheServerAtWorkShutOutNobody(t *testing.T) {
	s := startWaiting(t, false)
	s.flood(t, "GET /wait HTTP/1.1\r\nHost: a\r\n\r\n")
	if err := s.post(s.client(), "/", nil); err != nil {
		t.Error(err)
	}
}

// Over HTTP/2 a body arrives while its token is still being checked.
func TestABodyOverHTTP2CountsAsItsSizeUntilItsRequestEnds(t *testing.T) {
	const size, calls = 900 << 10, 12
	s, answered := startWaiting(t, true), make(chan error, calls)
	for range calls {
		client := s.client()
		body, sent := io.Pipe()
		go func() { answered <- s.post(client, "/wait", body) }()
		_, _ = io.Copy(sent, bytes.NewReader(make([]byte, size))) // A cut shows in the answer.
		_ = sent.Close()
		<-s.arrivals
		defer client.CloseIdleConnections()
		if err := s.post(client, "/", nil); err != nil {
			t.Fatal(err)
		}
	}
	if held := s.pool.held.Load(); held < calls*size || held > 3*calls*size {
		t.Errorf("bodies of %d bytes count as %d", calls*size, held)
	}
	s.release()
	for range calls {
		if err := <-answered; err != nil {
			t.Error(err)
		}
	}
}
