package login

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// mostListed bounds how many of a person's entries are read at once.
	mostListed = 100
	// epochLifetime is the longest that any sign-in lasts.
	epochLifetime = 366 * 24 * time.Hour
)

// personID is a plain hash, so it survives a change of secret, and an operator needs no secret to sign someone out.
func personID(subject string) string {
	sum := sha256.Sum256([]byte(label("person " + subject)))
	return hex.EncodeToString(sum[:20])
}

// personKey is a sorted set of the keys of a person's entries, by when each expires.
func personKey(subject string) string { return keyPrefix + "person:" + personID(subject) }

// epochKey changes each time that the person is signed out everywhere. That also ends
// what no set lists: a visit to their page, a flow under way, and a sign-in older than the sets.
func epochKey(subject string) string { return personKey(subject) + ":epoch" }

func (s store) epoch(ctx context.Context, subject string) (string, error) {
	epoch, err := s.redis.Get(ctx, epochKey(subject)).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return epoch, redisDown(err)
}

// checkEpoch returns errGone if the person has been signed out since that epoch began.
func (s store) checkEpoch(ctx context.Context, subject, then string) error {
	now, err := s.epoch(ctx, subject)
	if now != "" && now != then {
		return errGone
	}
	return err
}

// signInIDs lists the person's sign-ins, the newest first, and then any that are under way. Some may have ended.
func (s store) signInIDs(ctx context.Context, subject string) (ids []string, _ error) {
	keys, err := s.redis.ZRevRange(ctx, personKey(subject), 0, mostListed-1).Result()
	for _, key := range keys {
		if id, isSignIn := strings.CutPrefix(key, signInKey("")); isSignIn {
			ids = append(ids, id)
		}
	}
	return ids, redisDown(err)
}

// signInsOf loads those that have not ended, in one round trip.
func (s store) signInsOf(ctx context.Context, subject string, now time.Time) (all []signIn, _ error) {
	ids, err := s.signInIDs(ctx, subject)
	if err != nil {
		return nil, err
	}
	pipe, replies := s.redis.Pipeline(), make([]*redis.StringCmd, len(ids))
	for i, id := range ids {
		replies[i] = pipe.Get(ctx, signInKey(id))
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, redisDown(err)
	}
	for i, id := range ids {
		if in, err := s.openSignIn(id, replies[i], now); err == nil {
			all = append(all, in)
		} else if !errors.Is(err, errGone) {
			return nil, err
		}
	}
	return all, nil
}

// SignedOut counts what SignOut removed.
type SignedOut struct{ SignIns, Accounts int }

// SignOut ends all of one person's sign-ins and forgets their accounts. The client is
// that of Options.Redis. Access tokens last until they expire. After an error, call it again.
func SignOut(ctx context.Context, client redis.UniversalClient, subject string) (removed SignedOut, _ error) {
	if err := client.Set(ctx, epochKey(subject), rand.Text(), epochLifetime).Err(); err != nil {
		return removed, err
	}
	keys, err := client.ZRange(ctx, personKey(subject), 0, -1).Result()
	for _, key := range keys {
		found, err := client.Del(ctx, key).Result()
		if err == nil {
			err = client.ZRem(ctx, personKey(subject), key).Err()
		}
		if err != nil {
			return removed, err
		}
		if strings.HasPrefix(key, signInKey("")) {
			removed.SignIns += int(found)
		} else {
			removed.Accounts += int(found)
		}
	}
	return removed, err
}
