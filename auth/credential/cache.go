package credential

import (
	"context"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
)

const (
	fetchTimeout = 10 * time.Second
	// After a failure the issuer is left alone for a while, which doubles with each further one.
	firstBackoff   = time.Second
	longestBackoff = 16 * time.Second
)

// digest stands for everything that a token was asked for with. A rotated
// secret has another, and so finds no token.
type digest [sha256.Size]byte

// tokenCache holds the slots that were used last.
type tokenCache struct{ slots *lru.Cache[digest, *slot] }

func newTokenCache(size int) *tokenCache {
	slots, _ := lru.New[digest, *slot](size) // fails only for a size below 1
	return &tokenCache{slots}
}

func (c *tokenCache) slot(key digest) *slot {
	if known, ok := c.slots.Get(key); ok {
		return known
	}
	fresh := &slot{}
	if raced, ok, _ := c.slots.PeekOrAdd(key, fresh); ok {
		return raced
	}
	return fresh
}

type fetcher func(context.Context) (*cachedToken, error)

// slot keeps one token fresh, with at most one request to the issuer at a time.
type slot struct {
	flights singleflight.Group
	// refused is the token that was last dropped, until the issuer has been told.
	refused atomic.Pointer[cachedToken]

	mu      sync.Mutex
	current *cachedToken
	// failure answers for the issuer until retryAt.
	failure error
	retryAt time.Time
	backoff time.Duration
}

// get returns a token. While one still serves, it waits for its renewal only as long as its patience.
func (s *slot) get(ctx context.Context, fetch fetcher, patience time.Duration) (*cachedToken, error) {
	s.mu.Lock()
	now := time.Now()
	if s.current != nil && !now.Before(s.current.Expires()) {
		s.current = nil
	}
	current, failure := s.current, s.failure
	var flight <-chan singleflight.Result
	if (current == nil || !now.Before(current.renewAt)) && !now.Before(s.retryAt) {
		flight = s.flights.DoChan("", func() (any, error) { return s.renew(fetch) })
	}
	s.mu.Unlock()

	var impatient <-chan time.Time
	switch {
	case current != nil && (flight == nil || patience == 0):
		return current, nil
	case flight == nil:
		return nil, failure
	case current != nil:
		impatient = time.After(patience)
	}
	select {
	case landed := <-flight:
		if landed.Err != nil && current != nil && !isUnconnected(landed.Err) {
			return current, nil
		}
		return landed.Val.(*cachedToken), landed.Err
	case <-impatient:
		return current, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// renew has a context of its own, since it serves every call that waits.
func (s *slot) renew(fetch fetcher) (*cachedToken, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	fresh, err := fetch(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.flights.Forget("") // A call that drops this token at once must not be given it again.
	// Someone who connects their account must not then wait out a backoff.
	if s.failure = err; err == nil || isUnconnected(err) {
		s.current, s.backoff = fresh, 0
	} else {
		s.backoff = min(max(2*s.backoff, firstBackoff), longestBackoff)
		s.retryAt = time.Now().Add(s.backoff)
	}
	return fresh, err
}

// drop forgets a token, unless a newer one has already taken its place.
func (s *slot) drop(refused *cachedToken) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == refused {
		s.current = nil
		s.refused.Store(refused)
	}
}
