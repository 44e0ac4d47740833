package operation

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"
)

// Every key has one hash tag, so that a script's keys share a Cluster slot,
// and the version of its format.
const (
	keyPrefix   = "{postern}:1:"
	leasesKey   = keyPrefix + "leases" // a sorted set: operation id by the end of its lease
	claimPrefix = keyPrefix + "claim:" // a Claim as JSON, by operation id
	holdPrefix  = keyPrefix + "hold:"  // the id of the operation that holds a mark
	replyPrefix = keyPrefix + "reply:" // a sealed reply, by operation id
	ratePrefix  = keyPrefix + "rate:"  // what is spent of a tool's rate limit, by bucket
	// NoticePrefix starts the key of the lease on sending a channel's notices.
	NoticePrefix = keyPrefix + "notices:"
	// ProbeKey is written to learn whether Redis takes writes.
	ProbeKey = keyPrefix + "probe"
)

// leftoverTTL removes keys that nobody released. Leases decide long before it does.
const leftoverTTL = 24 * time.Hour

var (
	//go:embed scripts/take.lua
	takeSource string
	//go:embed scripts/renew.lua
	renewSource string
	//go:embed scripts/alive.lua
	aliveSource string
	//go:embed scripts/release.lua
	releaseSource string
	//go:embed scripts/expired.lua
	expiredSource string
	//go:embed scripts/spend.lua
	spendSource string

	takeScript    = redis.NewScript(takeSource)
	renewScript   = redis.NewScript(renewSource)
	aliveScript   = redis.NewScript(aliveSource)
	releaseScript = redis.NewScript(releaseSource)
	expiredScript = redis.NewScript(expiredSource)
	spendScript   = redis.NewScript(spendSource)
)

// Redis keeps claims in Redis. Leases run on its clock, which all replicas share.
type Redis struct{ Client redis.UniversalClient }

// Take implements Claims.
func (r Redis) Take(ctx context.Context, claim Claim, lease time.Duration) (string, error) {
	encoded, err := json.Marshal(claim)
	if err != nil {
		return "", err
	}
	held, err := takeScript.Run(ctx, r.Client, claimKeys(claim), claim.ID, lease.Milliseconds(), encoded, leftoverTTL.Milliseconds()).Int()
	if err != nil || held == 0 {
		return "", err
	}
	return claim.Holds[held-1], nil
}

// Renew implements Claims.
func (r Redis) Renew(ctx context.Context, id string, lease time.Duration) error {
	return renewScript.Run(ctx, r.Client, []string{leasesKey}, id, lease.Milliseconds()).Err()
}

// Alive implements Claims.
func (r Redis) Alive(ctx context.Context, id string) (bool, error) {
	return aliveScript.Run(ctx, r.Client, []string{leasesKey}, id).Bool()
}

// Release implements Claims.
func (r Redis) Release(ctx context.Context, claim Claim) error {
	return releaseScript.Run(ctx, r.Client, claimKeys(claim), claim.ID).Err()
}

// Expired implements Claims.
func (r Redis) Expired(ctx context.Context) ([]Claim, error) {
	const atOnce = 100
	ids, err := expiredScript.Run(ctx, r.Client, []string{leasesKey}, atOnce).StringSlice()
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	stored, err := r.Client.MGet(ctx, Marked(claimPrefix, ids)...).Result()
	if err != nil {
		return nil, err
	}
	claims := make([]Claim, len(ids))
	for i, id := range ids {
		text, _ := stored[i].(string)
		if json.Unmarshal([]byte(text), &claims[i]) != nil || claims[i].Version != claimVersion || claims[i].ID != id {
			claims[i] = Claim{ID: id}
		}
	}
	return claims, nil
}

// Spend implements Claims.
func (r Redis) Spend(ctx context.Context, token Token, n int) (time.Duration, error) {
	millis, err := spendScript.Run(ctx, r.Client, []string{ratePrefix + token.Bucket}, token.ID, n, token.Rate.Burst, token.Rate.PerSecond/1000).Int64()
	return time.Duration(millis) * time.Millisecond, err
}

// KeepReply implements Claims.
func (r Redis) KeepReply(ctx context.Context, id string, sealed []byte, ttl time.Duration) error {
	return r.Client.Set(ctx, replyPrefix+id, sealed, ttl).Err()
}

// Reply implements Claims.
func (r Redis) Reply(ctx context.Context, id string) ([]byte, error) {
	sealed, err := r.Client.Get(ctx, replyPrefix+id).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return sealed, err
}

// ForgetReplies deletes the operations' replies.
func (r Redis) ForgetReplies(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := r.Client.Del(ctx, Marked(replyPrefix, ids)...).Err(); err != nil {
		return fmt.Errorf("delete the replies in Redis: %w", err)
	}
	return nil
}

func claimKeys(claim Claim) []string {
	return append([]string{leasesKey, claimPrefix + claim.ID}, Marked(holdPrefix, claim.Holds)...)
}
