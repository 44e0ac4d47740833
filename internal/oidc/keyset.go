package oidc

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
	// RetryEvery spaces the fetches from an issuer that is failing.
	RetryEvery = 5 * time.Second
)

var (
	// ErrUnavailable means that a token could not be checked, and may well be good.
	ErrUnavailable = errors.New("the issuer cannot be asked")
	// ErrUnknownKey means that the issuer was asked, and has no key of that id.
	ErrUnknownKey = errors.New("the issuer publishes no key")

	errKeysUnavailable = fmt.Errorf("%w: its keys cannot be had", ErrUnavailable)
)

// KeySet keeps one issuer's keys current. Calls drive its fetches, and at most
// one fetch runs at a time.
type KeySet struct {
	issuer  string
	client  *http.Client
	logger  *slog.Logger
	flights singleflight.Group

	mu        sync.Mutex // never held during a fetch
	keys      []Key
	fetchedAt time.Time
	failure   error // of the latest fetch
	failedAt  time.Time
	probedAt  time.Time // when an unknown key last caused a fetch
}

// NewKeySet fetches nothing yet. The client comes from NewClient.
func NewKeySet(issuer string, client *http.Client, logger *slog.Logger) *KeySet {
	return &KeySet{issuer: issuer, client: client, logger: logger.With("issuer", issuer)}
}

// Lookup returns the keys with that id, or all keys for a token that names
// none. It waits for a fetch only if it knows of no such key.
func (s *KeySet) Lookup(ctx context.Context, id string) ([]Key, error) {
	if keys := WithID(s.current(), id); len(keys) > 0 {
		return keys, nil
	}
	select {
	case <-s.refresh(id):
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", errKeysUnavailable, ctx.Err())
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if keys := WithID(s.trusted(), id); len(keys) > 0 {
		return keys, nil
	}
	if s.failure != nil {
		// The key may be a new one, so the token cannot be called bad.
		return nil, fmt.Errorf("%w: %w", errKeysUnavailable, s.failure)
	}
	return nil, fmt.Errorf("%w %q", ErrUnknownKey, id)
}

// Trusts reports whether the issuer still stands by the key. It never waits.
func (s *KeySet) Trusts(key Key) bool { return slices.ContainsFunc(s.current(), key.Equal) }

// current returns the trusted keys, and has old ones refreshed behind the call.
func (s *KeySet) current() []Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.fetchedAt) >= refreshAfter && time.Since(s.failedAt) >= RetryEvery {
		s.refresh("")
	}
	return s.trusted()
}

// trusted needs s.mu.
func (s *KeySet) trusted() []Key {
	if time.Since(s.fetchedAt) >= trustFor {
		return nil
	}
	return s.keys
}

// refresh joins the fetch that is running, or starts one if it is due.
func (s *KeySet) refresh(wanted string) <-chan singleflight.Result {
	return s.flights.DoChan("", func() (any, error) {
		if s.takeTurn(wanted) {
			s.fetch()
		}
		return nil, nil
	})
}

// takeTurn reports whether the issuer may be asked now, for old keys or for the wanted one.
func (s *KeySet) takeTurn(wanted string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case time.Since(s.failedAt) < RetryEvery:
		return false
	case time.Since(s.fetchedAt) >= refreshAfter:
		return true
	case time.Since(s.probedAt) < unknownKeyEvery || len(WithID(s.keys, wanted)) > 0:
		return false
	}
	s.probedAt = time.Now()
	return true
}

// fetch has a context of its own: it serves all waiters, so none of them may cancel it.
func (s *KeySet) fetch() {
	ctx, cancel := context.WithTimeout(context.Background(), FetchTimeout)
	defer cancel()
	keys, err := DiscoverKeys(ctx, s.client, s.issuer)
	if err != nil {
		s.logger.Warn("fetching the issuer's keys failed", "reason", fmt.Sprintf("%.1000s", err))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure = err; err != nil {
		s.failedAt = time.Now()
	} else {
		s.keys, s.fetchedAt = keys, time.Now()
	}
}
