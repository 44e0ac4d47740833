package credential

import (
	"context"
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/postern-mcp/postern/tool"
)

const (
	fetchTimeout = 10 * time.Second
	// After a failure the issuer is left alone for a pause, which doubles
	// with each further one.
	firstPause   = time.Second
	longestPause = 16 * time.Second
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

// lease is a token that serves until it expires, and is replaced from renewAt on.
type lease struct {
	tool.Token
	renewAt time.Time
	// connection is an account's. See Presented.Connection.
	connection string
}

type fetcher func(context.Context) (*lease, error)

// slot keeps one token fresh, with at most one request to the issuer at a time.
type slot struct {
	flights singleflight.Group
	// refused is the token that was last dropped, until the issuer has been told.
	refused atomic.Pointer[lease]

	mu      sync.Mutex
	current *lease
	// failure answers for the issuer until retryAt.
	failure error
	retryAt time.Time
	pause   time.Duration
}

// get returns a token. While one still serves, it waits for its renewal only as long as its patience.
func (s *slot) get(ctx context.Context, fetch fetcher, patience time.Duration) (*lease, error) {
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
		return landed.Val.(*lease), landed.Err
	case <-impatient:
		return current, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// renew has a context of its own, since it serves every call that waits.
func (s *slot) renew(fetch fetcher) (*lease, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	fresh, err := fetch(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.flights.Forget("") // A call that drops this token at once must not be given it again.
	// Someone who connects their account must not then wait out a pause.
	if s.failure = err; err == nil || isUnconnected(err) {
		s.current, s.pause = fresh, 0
	} else {
		s.pause = min(max(2*s.pause, firstPause), longestPause)
		s.retryAt = time.Now().Add(s.pause)
	}
	return fresh, err
}

// drop forgets a token, unless a newer one has already taken its place.
func (s *slot) drop(refused *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == refused {
		s.current = nil
		s.refused.Store(refused)
	}
}
