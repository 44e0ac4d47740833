package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	// refreshAfter is the age at which keys are fetched again, behind the
	// calls that go on using them.
	refreshAfter = 5 * time.Minute
	// trustFor is how long the last good keys outlive an issuer's outage.
	trustFor = time.Hour
	// unknownKeyEvery spaces the fetches that tokens can cause by naming a key
	// that the issuer has not published.
	unknownKeyEvery = 30 * time.Second
	// retryEvery spaces the fetches from an issuer that is failing.
	retryEvery = 5 * time.Second
)

var (
	errKeysUnavailable = fmt.Errorf("%w: its keys cannot be had", ErrUnavailable)
	errUnknownKey      = errors.New("the issuer publishes no key")
)

// keySet keeps one issuer's keys current. Calls drive its fetches, and at most
// one fetch runs at a time.
type keySet struct {
	issuer string
	client *http.Client
	logger *slog.Logger

	mu        sync.Mutex // never held during a fetch
	keys      []oidc.Key
	fetchedAt time.Time
	failure   error // of the latest fetch
	failedAt  time.Time
	probedAt  time.Time     // when an unknown key last caused a fetch
	fetching  chan struct{} // closed when the running fetch ends; nil if none runs
}

// lookup returns the keys with that id, or all keys for a token that names
// none. It waits for a fetch only if it knows of no such key.
func (s *keySet) lookup(ctx context.Context, id string) ([]oidc.Key, error) {
	keys, fetching := s.knownOrFetching(id)
	if len(keys) > 0 {
		return keys, nil
	}
	if fetching != nil {
		select {
		case <-fetching:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", errKeysUnavailable, ctx.Err())
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if keys := oidc.WithID(s.trusted(), id); len(keys) > 0 {
		return keys, nil
	}
	if s.failure != nil {
		// The key may be a new one, so the token cannot be called bad.
		return nil, fmt.Errorf("%w: %w", errKeysUnavailable, s.failure)
	}
	return nil, fmt.Errorf("%w %q", errUnknownKey, id)
}

// trusts reports whether the issuer still stands by the key. It never waits.
func (s *keySet) trusts(key oidc.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refreshIfOld()
	return slices.ContainsFunc(s.trusted(), key.Equal)
}

func (s *keySet) knownOrFetching(id string) ([]oidc.Key, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refreshIfOld()
	keys := oidc.WithID(s.trusted(), id)
	if len(keys) == 0 && time.Since(s.probedAt) >= unknownKeyEvery && s.startFetch() {
		s.probedAt = time.Now()
	}
	return keys, s.fetching
}

// trusted needs s.mu.
func (s *keySet) trusted() []oidc.Key {
	if time.Since(s.fetchedAt) >= trustFor {
		return nil
	}
	return s.keys
}

// refreshIfOld needs s.mu.
func (s *keySet) refreshIfOld() {
	if time.Since(s.fetchedAt) >= refreshAfter {
		s.startFetch()
	}
}

// startFetch needs s.mu. It reports whether it started one.
func (s *keySet) startFetch() bool {
	if s.fetching != nil || time.Since(s.failedAt) < retryEvery {
		return false
	}
	s.fetching = make(chan struct{})
	go s.runFetch()
	return true
}

// runFetch has a context of its own: it serves all waiters, so none of them
// may cancel it.
func (s *keySet) runFetch() {
	ctx, cancel := context.WithTimeout(context.Background(), oidc.FetchTimeout)
	defer cancel()
	keys, err := oidc.DiscoverKeys(ctx, s.client, s.issuer)
	if err != nil {
		s.logger.Warn("fetching the issuer's keys failed", "reason", reason(err))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = err; err != nil {
		s.failedAt = time.Now()
	} else {
		s.keys, s.fetchedAt = keys, time.Now()
	}
	close(s.fetching)
	s.fetching = nil
}
