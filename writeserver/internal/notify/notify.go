// Package notify tells people what needs them, through a signed webhook that a
// chat tool can display. Delivery is in order and may repeat. A message that
// cannot be delivered is logged and dropped: the audit chain is the record.
package notify

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/config/safehttp"
)

const queueLength = 1024

var (
	errQueueFull = errors.New("too many notices are waiting")
	errClosed    = errors.New("the process is stopping")
)

// Options configures a Sender. Every field but Transport is required.
type Options struct {
	// URL is asked before each attempt, so that it can rotate. Its errors are logged.
	URL        func() (*url.URL, error)
	SigningKey ed25519.PrivateKey
	// Transport defaults to http.DefaultTransport.
	Transport http.RoundTripper
	Logger    *slog.Logger
}

// Sender delivers messages in the background. A nil Sender discards them.
type Sender struct {
	options Options
	client  *http.Client
	giveUp  context.CancelCauseFunc
	drained chan struct{}

	// mu keeps Send from using the queue once Close has closed it.
	mu     sync.Mutex
	closed bool
	queue  chan envelope
}

// New returns a Sender, which must be closed.
func New(options Options) *Sender {
	ctx, giveUp := context.WithCancelCause(context.Background())
	s := &Sender{
		options: options,
		client: &http.Client{
			Transport:     options.Transport,
			Timeout:       attemptTimeout,
			CheckRedirect: safehttp.NoRedirects,
		},
		giveUp:  giveUp,
		drained: make(chan struct{}),
		queue:   make(chan envelope, queueLength),
	}
	go s.run(ctx)
	return s
}

// Send queues a message, and never waits.
func (s *Sender) Send(m Message) {
	if s == nil {
		return
	}
	e, err := seal(m, time.Now())
	if err == nil {
		err = s.enqueue(e)
	}
	if err != nil {
		s.drop(e, err)
	}
}

func (s *Sender) enqueue(e envelope) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	}
	select {
	case s.queue <- e:
		return nil
	default:
		return errQueueFull
	}
}

func (s *Sender) run(ctx context.Context) {
	defer close(s.drained)
	for e := range s.queue {
		if err := s.deliver(ctx, e); err != nil {
			s.drop(e, err)
		}
	}
}

func (s *Sender) drop(e envelope, why error) {
	s.options.Logger.Error("a notice was not delivered", "type", e.kind, "webhook_id", e.id, "error", why)
}

// Close delivers what is queued until ctx ends, and drops the rest.
func (s *Sender) Close(ctx context.Context) {
	if s == nil {
		return
	}
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.queue)
	}
	s.mu.Unlock()
	select {
	case <-s.drained:
	case <-ctx.Done():
	}
	s.giveUp(errClosed)
	<-s.drained
}
