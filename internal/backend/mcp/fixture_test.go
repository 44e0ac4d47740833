package mcp

import (
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/credential"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const replyBytes = 1 << 16

// subject is a client whose clock the test can put forward.
type subject struct {
	*Client
	ahead atomic.Int64
}

func newSubject(t *testing.T, options Options) *subject {
	t.Helper()
	options.Limits = value.DefaultLimits()
	options.Limits.ReplyBytes = replyBytes
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	client, err := New(options)
	must(t, err)
	t.Cleanup(client.Close)
	s, start := &subject{Client: client}, time.Now()
	client.now = func() time.Time { return start.Add(time.Duration(s.ahead.Load())) }
	return s
}

func (s *subject) advance(d time.Duration) { s.ahead.Add(int64(d)) }

func remoteAt(t *testing.T, address string, auth credential.Options, headers ...Variable) *subject {
	t.Helper()
	presenting, err := credential.New(auth)
	must(t, err)
	return newSubject(t, Options{Remote: &Remote{
		URL: func() (*url.URL, error) { return url.Parse(address) }, Headers: headers, Credential: presenting,
	}})
}

func fixed(text string) credential.Source { return func() (string, error) { return text, nil } }

// read fails the test unless the call gives a result.
func (s *subject) read(t *testing.T, name, arguments string) *Result {
	t.Helper()
	result, err := s.Read(t.Context(), Call{Tool: name, Args: object(t, arguments)})
	must(t, err)
	return result
}

// refused fails the test unless the call gives an error with the code, and with each text in its cause.
func (s *subject) refused(t *testing.T, call Call, code tool.Code, texts ...string) tool.Error {
	t.Helper()
	_, err := s.Read(t.Context(), call)
	if err == nil || tool.AsError(err).Code != code {
		t.Fatalf("got the error %v, want %s", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want %q in it", err, text)
		}
	}
	return *tool.AsError(err)
}

func object(t *testing.T, text string) value.Object {
	t.Helper()
	parsed, err := value.Parse([]byte(text), value.DefaultLimits())
	must(t, err)
	return parsed.(value.Object)
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
