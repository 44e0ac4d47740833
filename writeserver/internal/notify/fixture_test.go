package notify

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/writeserver/internal/operation/operationtest"
)

// These stand for a status that a receiver answers with.
const (
	unreachable = iota
	hangs
)

type attempt struct {
	at         time.Time
	header     http.Header
	body, name string
	status     int
}

// world is a chain, a lease and a receiver that replicas share. A notice is known by its name.
type world struct {
	t     *testing.T
	chain Chain
	key   ed25519.PrivateKey
	lease sync.Mutex

	mu       sync.Mutex
	answer   func(name string) int
	attempts []attempt
	log      bytes.Buffer
}

func newWorld(t *testing.T, answer func(name string) int) *world {
	return &world{t: t, chain: &operationtest.Chain{}, key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), answer: answer}
}

// script answers each attempt with the next status, and then with the last.
func script(statuses ...int) func(string) int {
	next := -1
	return func(string) int {
		next = min(next+1, len(statuses)-1)
		return statuses[next]
	}
}

func (w *world) options(channel Channel) Options {
	return Options{
		Channel: channel, Chain: w.chain, Lease: w, SigningKey: w.key, Transport: w, Logger: slog.New(slog.NewTextHandler(w, nil)),
		Message: func(_ context.Context, r chain.Record) (Message, error) { return Message{Type: r.Tool}, nil },
		URL:     func() (*url.URL, error) { return url.Parse("https://hush.example.com/hush-too?token=hush") },
	}
}

func (w *world) start(options Options) *Sender {
	s := New(options)
	s.Start()
	w.t.Cleanup(func() { s.Close(w.t.Context()) })
	return s
}

func (w *world) replica() *Sender { return w.start(w.options("ours")) }

// owe appends a record for each name, and wakes nobody.
func (w *world) owe(channel Channel, names ...string) {
	for _, name := range names {
		if _, err := w.chain.Append(w.t.Context(), chain.Entry{Record: chain.Record{Tool: name, Marks: []string{channel.OwedMark()}}}); err != nil {
			w.t.Fatal(err)
		}
	}
}

func (w *world) Hold(ctx context.Context) (context.Context, func(), error) {
	if !w.lease.TryLock() {
		return nil, nil, nil
	}
	return ctx, w.lease.Unlock, nil
}

func (w *world) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(line)
}

func (w *world) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	var notice programNotice
	_ = json.Unmarshal(body, &notice)
	w.mu.Lock()
	status := w.answer(notice.Type)
	w.attempts = append(w.attempts, attempt{time.Now(), request.Header, string(body), notice.Type, status})
	w.mu.Unlock()
	switch status {
	case unreachable:
		return nil, fmt.Errorf("lookup %s for %s: no such host", request.URL.Host, request.URL.RequestURI())
	case hangs:
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	time.Sleep(10 * time.Millisecond)
	reply := httptest.NewRecorder()
	reply.Header().Set("Location", "/elsewhere")
	if status == http.StatusTooManyRequests {
		reply.Header().Set("Retry-After", "30")
	}
	reply.WriteHeader(status)
	return reply.Result(), nil
}

// seen returns the attempts so far, and the log.
func (w *world) seen() ([]attempt, string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.attempts), w.log.String()
}

// want checks the names of the notices that the receiver has taken, in order, and how many were dropped.
func (w *world) want(taken string, dropped int) {
	w.t.Helper()
	attempts, log := w.seen()
	var got []string
	for _, a := range attempts {
		if a.status/100 == 2 {
			got = append(got, a.name)
		}
	}
	if strings.Join(got, " ") != taken || strings.Count(log, "was not delivered") != dropped || strings.Contains(log, "hush") {
		w.t.Errorf("got %q and the log %q, want %q, %d dropped and no URL", got, log, taken, dropped)
	}
}
