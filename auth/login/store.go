package login

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	errGone    = errors.New("it has ended")
	errChanged = errors.New("it has changed since it was read")
)

// store keeps sign-ins and connections in Redis. Each command touches one key, so it suits a cluster.
type store struct {
	redis  redis.UniversalClient
	sealer sealer
}

const keyPrefix = "postern:login:" + version + ":"

// entry is where one thing of a person's is stored.
type entry struct {
	kind, id, subject string
	// stored is the text that it was read from, and is empty for a new one.
	stored string
}

func (e entry) key() string     { return keyPrefix + e.kind + ":" + e.id }
func (e entry) purpose() string { return e.kind + " " + e.id }

func signInEntry(id string) entry { return entry{kind: "sign-in", id: id} }
func signInKey(id string) string  { return signInEntry(id).key() }

func redisDown(err error) error {
	if err == nil {
		return nil
	}
	return unavailable("the login's store cannot be reached; keep any token, and try again shortly", fmt.Errorf("redis: %w", err))
}

// open reads the reply to a GET of the entry's key.
func (s store) open(reply *redis.StringCmd, e *entry, content any) (err error) {
	if e.stored, err = reply.Result(); err != nil && !errors.Is(err, redis.Nil) {
		return redisDown(err)
	}
	if !s.sealer.open(e.purpose(), e.stored, content) {
		return errGone
	}
	return nil
}

func (s store) load(ctx context.Context, id string, now time.Time) (signIn, error) {
	return s.openSignIn(id, s.redis.Get(ctx, signInKey(id)), now)
}

func (s store) openSignIn(id string, reply *redis.StringCmd, now time.Time) (signIn, error) {
	in := signIn{entry: signInEntry(id)}
	if err := s.open(reply, &in.entry, &in); err != nil {
		return signIn{}, err
	}
	if in.subject = in.Person.Subject; !now.Before(in.Expires) {
		return signIn{}, errGone
	}
	return in, nil
}

func (s store) save(ctx context.Context, in signIn, now time.Time) error {
	return s.put(ctx, in.entry, in, in.Expires, now)
}

// enlist keeps a person's set for as long as the last of its entries.
var enlist = redis.NewScript(`
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', ARGV[4])
if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1]) or 0) < tonumber(ARGV[2]) then redis.call('ZADD', KEYS[1], ARGV[2], ARGV[1]) end
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[3]) then redis.call('PEXPIRE', KEYS[1], ARGV[3]) end
return 0`)

// swap also succeeds when it is sent again after its reply was lost.
var swap = redis.NewScript(`
local found = redis.call('GET', KEYS[1]) or ''
if found ~= ARGV[1] and found ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1`)

// put returns errChanged unless the entry is still as it was read, so a step happens
// once, and nothing brings back what was revoked. It is listed first, so none is unlisted.
func (s store) put(ctx context.Context, e entry, content any, expires, now time.Time) error {
	text, err := s.sealer.seal(e.purpose(), content)
	if err != nil {
		return err
	}
	left := max(1, expires.Sub(now).Milliseconds())
	if err := enlist.Run(ctx, s.redis, []string{personKey(e.subject)}, e.key(), expires.UnixMilli(), left, now.UnixMilli()).Err(); err != nil {
		return redisDown(err)
	}
	swapped, err := swap.Run(ctx, s.redis, []string{e.key()}, e.stored, text, left).Bool()
	if err == nil && !swapped {
		return errChanged
	}
	return redisDown(err)
}

// remove goes on if its caller hangs up, or a thief could call off a revocation.
func (s store) remove(ctx context.Context, e entry) error {
	ctx = context.WithoutCancel(ctx)
	if err := s.redis.Del(ctx, e.key()).Err(); err != nil {
		return redisDown(err)
	}
	_ = s.redis.ZRem(ctx, personKey(e.subject), e.key()).Err() // A listed key that is gone does no harm.
	return nil
}

var (
	acquire = redis.NewScript(`
redis.call('SET', KEYS[1], ARGV[1], 'NX', 'PX', ARGV[2])
if redis.call('GET', KEYS[1]) == ARGV[1] then return 1 end
return 0`)
	release = redis.NewScript(`
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end
return 0`)
)

// lock waits for its turn at a key, among all replicas, and holds it for at most lockLifetime.
func (s store) lock(ctx context.Context, at string, patience time.Duration) (unlock func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	key, holder := []string{at + ":lock"}, rand.Text()
	// If this fails, the lock expires.
	unlock = func() { _ = release.Run(context.WithoutCancel(ctx), s.redis, key, holder).Err() }
	for backoff := 5 * time.Millisecond; ; backoff = min(2*backoff, 200*time.Millisecond) {
		held, err := acquire.Run(context.WithoutCancel(ctx), s.redis, key, holder, lockLifetime.Milliseconds()).Bool()
		if held || err != nil {
			return unlock, redisDown(err)
		}
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return nil, unavailable("another refresh is under way; keep the token, and try again shortly", ctx.Err())
		}
	}
}
