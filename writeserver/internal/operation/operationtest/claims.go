package operationtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/postern-mcp/postern/writeserver/internal/operation"
)

// Part is one kind of key in Redis.
type Part string

// The parts, as the names of their keys start.
const (
	Leases    Part = "leases"
	ClaimKeys Part = "claim:"
	Holds     Part = "hold:"
	Replies   Part = "reply:"
)

var errWrongType = errors.New("the leases are of the wrong type")

// Claims is an operation.Claims that passes the same tests as Redis.
type Claims struct {
	mu           sync.Mutex
	leases       map[string]time.Time
	leasesSpoilt bool
	claims       map[string]operation.Claim
	holds        map[string]string
	replies      map[string]reply
	buckets      map[string]bucket
}

type reply struct {
	sealed []byte
	ends   time.Time
}

type bucket struct {
	spent float64
	at    time.Time
	last  string
}

// NewClaims returns an empty Claims.
func NewClaims() *Claims {
	return &Claims{leases: map[string]time.Time{}, claims: map[string]operation.Claim{}, holds: map[string]string{}, replies: map[string]reply{}, buckets: map[string]bucket{}}
}

// onLeases runs a request that needs the leases.
func (c *Claims) onLeases(request func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leasesSpoilt {
		return errWrongType
	}
	request()
	return nil
}

func (c *Claims) alive(id string) bool { return c.leases[id].After(time.Now()) }

// Take implements operation.Claims.
func (c *Claims) Take(_ context.Context, claim operation.Claim, lease time.Duration) (contended string, err error) {
	err = c.onLeases(func() {
		for _, mark := range claim.Holds {
			if holder := c.holds[mark]; holder != claim.ID && c.alive(holder) {
				contended = mark
				return
			}
		}
		c.leases[claim.ID], c.claims[claim.ID] = time.Now().Add(lease), claim
		for _, mark := range claim.Holds {
			c.holds[mark] = claim.ID
		}
	})
	return contended, err
}

// Renew implements operation.Claims.
func (c *Claims) Renew(_ context.Context, id string, lease time.Duration) error {
	return c.onLeases(func() { c.leases[id] = time.Now().Add(lease) })
}

// Alive implements operation.Claims.
func (c *Claims) Alive(_ context.Context, id string) (alive bool, err error) {
	err = c.onLeases(func() { alive = c.alive(id) })
	return alive, err
}

// Release implements operation.Claims.
func (c *Claims) Release(_ context.Context, claim operation.Claim) error {
	return c.onLeases(func() {
		delete(c.leases, claim.ID)
		delete(c.claims, claim.ID)
		for _, mark := range claim.Holds {
			if c.holds[mark] == claim.ID {
				delete(c.holds, mark)
			}
		}
	})
}

// Expired implements operation.Claims.
func (c *Claims) Expired(context.Context) (expired []operation.Claim, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leasesSpoilt = false
	for _, id := range slices.Sorted(maps.Keys(c.leases)) {
		if claim := c.claims[id]; !c.alive(id) {
			claim.ID = id
			expired = append(expired, claim)
		}
	}
	return expired, nil
}

// Spend implements operation.Claims.
func (c *Claims) Spend(_ context.Context, token operation.Token, n int) (time.Duration, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b, request := c.buckets[token.Bucket], fmt.Sprint(token.ID, n)
	if b.last == request {
		return 0, nil
	}
	spent := max(max(b.spent-time.Since(b.at).Seconds()*token.Rate.PerSecond, 0)+float64(n), 0)
	if over := spent - float64(token.Rate.Burst); over > 0 {
		return time.Duration(math.Ceil(over / token.Rate.PerSecond * float64(time.Second))), nil
	}
	c.buckets[token.Bucket] = bucket{spent, time.Now(), request}
	return 0, nil
}

// KeepReply implements operation.Claims.
func (c *Claims) KeepReply(_ context.Context, id string, sealed []byte, ttl time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies[id] = reply{sealed, time.Now().Add(ttl)}
	return nil
}

// Reply implements operation.Claims.
func (c *Claims) Reply(_ context.Context, id string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.replies[id]; r.ends.After(time.Now()) {
		return r.sealed, nil
	}
	return nil, nil
}

// Idle reports whether there is no lease, running or ended.
func (c *Claims) Idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.leases) == 0 && !c.leasesSpoilt
}

// Lose asks of each value, in a fixed order, whether to forget it.
func (c *Claims) Lose(forget func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	lose(c.leases, forget)
	lose(c.claims, forget)
	lose(c.holds, forget)
	lose(c.replies, forget)
}

func lose[V any](values map[string]V, forget func() bool) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if forget() {
			delete(values, key)
		}
	}
}

// Spoil makes every value of one part unreadable.
func (c *Claims) Spoil(part Part) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch part {
	case Leases:
		clear(c.leases)
		c.leasesSpoilt = true
	case ClaimKeys:
		clear(c.claims)
	case Holds:
		clear(c.holds)
	case Replies:
		for id, r := range c.replies {
			c.replies[id] = reply{[]byte("nonsense"), r.ends}
		}
	}
}
