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

	"golang.org/x/sync/singleflight"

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
	issuer  string
	client  *http.Client
	logger  *slog.Logger
	flights singleflight.Group

	mu        sync.Mutex // never held during a fetch
	keys      []oidc.Key
	fetchedAt time.Time
	failure   error // of the latest fetch
	failedAt  time.Time
	probedAt  time.Time // when an unknown key last caused a fetch
}

// lookup returns the keys with that id, or all keys for a token that names
// none. It waits for a fetch only if it knows of no such key.
func (s *keySet) lookup(ctx context.Context, id string) ([]oidc.Key, error) {
	if keys := oidc.WithID(s.current(), id); len(keys) > 0 {
		return keys, nil
	}
	select {
	case <-s.refresh(id):
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", errKeysUnavailable, ctx.Err())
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
func (s *keySet) trusts(key oidc.Key) bool { return slices.ContainsFunc(s.current(), key.Equal) }

// current returns the trusted keys, and has old ones refreshed behind the call.
func (s *keySet) current() []oidc.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.fetchedAt) >= refreshAfter && time.Since(s.failedAt) >= retryEvery {
		s.refresh("")
	}
	return s.trusted()
}

// trusted needs s.mu.
func (s *keySet) trusted() []oidc.Key {
	if time.Since(s.fetchedAt) >= trustFor {
		return nil
	}
	return s.keys
}

// refresh joins the fetch that is running, or starts one if it is due.
func (s *keySet) refresh(wanted string) <-chan singleflight.Result {
	return s.flights.DoChan("", func() (any, error) {
		if s.takeTurn(wanted) {
			s.fetch()
		}
		return nil, nil
	})
}

// takeTurn reports whether the issuer may be asked now, for old keys or for the wanted one.
func (s *keySet) takeTurn(wanted string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case time.Since(s.failedAt) < retryEvery:
		return false
	case time.Since(s.fetchedAt) >= refreshAfter:
		return true
	case time.Since(s.probedAt) < unknownKeyEvery || len(oidc.WithID(s.keys, wanted)) > 0:
		return false
	}
	s.probedAt = time.Now()
	return true
}

// fetch has a context of its own: it serves all waiters, so none of them may cancel it.
func (s *keySet) fetch() {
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
}
