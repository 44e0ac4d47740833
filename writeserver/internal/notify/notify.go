// Package notify tells people what needs them, through a signed webhook.
//
// The audit chain is the queue. A record that owes a notice carries the
// channel's mark, and a `notified` record says how far the channel has come.
// So a notice may repeat after a crash, and is never lost to one.
package notify

import (
	"context"
	"crypto/ed25519"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/safehttp"
)

// pollPeriod is how soon a replica finds a notice that another has left unsent.
const pollPeriod = time.Second

// Chain is the part of the audit chain that a Sender uses.
type Chain interface {
	Append(ctx context.Context, entry chain.Entry) (chain.Record, error)
	View(ctx context.Context, reads ...string) (chain.View, error)
}

// Options configures a Sender. Every field but Format and Transport is required.
type Options struct {
	// Channel is the same for all replicas that post to one webhook, and differs for others on the chain.
	Channel Channel
	Chain   Chain
	Lease   Lease
	// Message words the notice that a record owes. Its parts are not loaded.
	Message func(context.Context, chain.Record) (Message, error)
	// URL is asked before each attempt, so that it can rotate. Its errors are logged.
	URL        func() (*url.URL, error)
	Format     config.NoticeFormat
	SigningKey ed25519.PrivateKey
	// Transport defaults to http.DefaultTransport.
	Transport http.RoundTripper
	Logger    *slog.Logger
}

// Sender delivers a channel's notices in the background. A nil Sender does nothing.
type Sender struct {
	options Options
	client  *http.Client
	woken   chan struct{}

	// serving ends when Close is called, and life when Close stops waiting.
	serving, life     context.Context
	stopServing, stop context.CancelFunc
	// stopped is nil until Start.
	stopped chan struct{}

	// Only run uses these. ended has the notices that are done with, and that the chain still shows as owed.
	ended    map[int64]ending
	nextPost time.Time
}

// New returns a Sender, which must be closed. It sends nothing until Start.
func New(options Options) *Sender {
	s := &Sender{
		options: options,
		client:  &http.Client{Transport: options.Transport, Timeout: attemptTimeout, CheckRedirect: safehttp.NoRedirects},
		woken:   make(chan struct{}, 1),
		ended:   map[int64]ending{},
	}
	s.life, s.stop = context.WithCancel(context.Background())
	s.serving, s.stopServing = context.WithCancel(s.life)
	return s
}

// Start begins with whatever is owed already.
func (s *Sender) Start() {
	if s != nil {
		s.stopped = make(chan struct{})
		go s.run()
	}
}

// Mark is what a record must carry to owe a notice. It is empty for a nil Sender.
func (s *Sender) Mark() string {
	if s == nil {
		return ""
	}
	return s.options.Channel.OwedMark()
}

// Wake says that such a record has been appended. It never waits.
func (s *Sender) Wake() {
	if s == nil {
		return
	}
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

func (s *Sender) run() {
	defer close(s.stopped)
	for heldUp := false; ; {
		last := s.serving.Err() != nil
		sent, err := s.sendOwed(s.life)
		if err != nil && !heldUp {
			s.options.Logger.Warn("notices are held up, and stay owed", "error", err)
		}
		switch heldUp = err != nil; {
		case sent:
			// A replica that found the lease taken has left its notice to this one.
			continue
		case last, heldUp && s.serving.Err() != nil:
			return
		}
		select {
		case <-s.woken:
		case <-time.After(pollPeriod):
		case <-s.serving.Done():
		}
	}
}

// Close sends what is owed, until an attempt fails or ctx ends. The rest stays owed.
func (s *Sender) Close(ctx context.Context) {
	if s == nil {
		return
	}
	defer s.stop()
	defer context.AfterFunc(ctx, s.stop)()
	s.stopServing()
	if s.stopped != nil {
		<-s.stopped
	}
}
