// Package ratelimit gives each key a token bucket, in bounded memory.
package ratelimit

import (
	"hash/maphash"
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

// mostKeys bounds a Limiter's memory to about 12 MB. Past it, the key that has
// been quiet longest is forgotten, and starts again with a full bucket.
const mostKeys = 1 << 16

// Rate is how often one key may act. The zero Rate sets no limit.
type Rate struct {
	PerSecond float64
	// Burst is how many acts may come at once. It defaults to one second's worth.
	Burst int
}

// Limiter limits each key by itself. It is safe for concurrent use.
type Limiter struct {
	rate Rate
	*buckets
}

// buckets is what each key has left. Limiters of different rates may share it.
type buckets struct {
	// Keys are hashed so that a long one costs no more, under a secret seed so
	// that nobody can choose one that shares another's bucket.
	seed maphash.Seed

	mu    sync.Mutex
	byKey *simplelru.LRU[uint64, *rate.Limiter]
}

// New returns a Limiter whose keys each start with a full burst.
func New(r Rate) *Limiter {
	if r.Burst <= 0 && r.PerSecond > 0 {
		r.Burst = int(min(math.Ceil(r.PerSecond), math.MaxInt32))
	}
	// The only error is a size below one.
	byKey, _ := simplelru.NewLRU[uint64, *rate.Limiter](mostKeys, nil)
	return &Limiter{rate: r, buckets: &buckets{seed: maphash.MakeSeed(), byKey: byKey}}
}

// Allow spends one of the key's tokens, or says how long it is until there is
// one. A refusal spends nothing.
func (l *Limiter) Allow(key string) (retryAfter time.Duration, ok bool) {
	if l.rate == (Rate{}) {
		return 0, true
	}
	hash := maphash.String(l.seed, key)
	l.mu.Lock()
	defer l.mu.Unlock()
	bucket, known := l.byKey.Get(hash)
	if !known {
		bucket = rate.NewLimiter(rate.Limit(l.rate.PerSecond), l.rate.Burst)
		l.byKey.Add(hash, bucket)
	}
	now := time.Now()
	if bucket.Limit() != rate.Limit(l.rate.PerSecond) || bucket.Burst() != l.rate.Burst {
		bucket.SetLimitAt(now, rate.Limit(l.rate.PerSecond))
		bucket.SetBurstAt(now, l.rate.Burst)
	}
	if bucket.AllowN(now, 1) {
		return 0, true
	}
	return l.timeToEarn(1 - bucket.TokensAt(now)), false
}

// Refund gives back a token that Allow spent.
func (l *Limiter) Refund(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bucket, known := l.byKey.Peek(maphash.String(l.seed, key)); known {
		bucket.AllowN(time.Now(), -1)
	}
}

func (l *Limiter) timeToEarn(tokens float64) time.Duration {
	const longest = 365 * 24 * time.Hour
	if l.rate.PerSecond <= 0 {
		return longest
	}
	return time.Duration(math.Ceil(min(tokens/l.rate.PerSecond*float64(time.Second), float64(longest))))
}
