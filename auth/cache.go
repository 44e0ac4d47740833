package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	cachedTokens = 4096
	// A token of up to usualTokenBytes is hashed on the stack.
	usualTokenBytes = 2048
)

// digest stands for a token, so that memory holds no usable one.
type digest = [sha256.Size]byte

// tokenCache spares a token that was verified before the cost of its
// signature, or of its introspection.
type tokenCache struct {
	issuers  issuers
	verified *lru.Cache[digest, *verifiedToken]
}

func newTokenCache(all issuers) *tokenCache {
	verified, _ := lru.New[digest, *verifiedToken](cachedTokens) // It fails only for a size below one.
	return &tokenCache{issuers: all, verified: verified}
}

// verify answers as a full check would, except that a revoked token passes for up to activeFor.
func (c *tokenCache) verify(ctx context.Context, raw string) (*verifiedToken, error) {
	hash := sha256.Sum256(append(make([]byte, 0, usualTokenBytes), raw...))
	token, known := c.verified.Get(hash)
	if known && token.stands() {
		return token, nil
	}
	token, err := c.issuers.verify(ctx, raw, known)
	switch {
	case err == nil:
		c.verified.Add(hash, token)
	case known && !errors.Is(err, ErrUnavailable):
		c.verified.Remove(hash)
	}
	return token, err
}

func (t *verifiedToken) stands() bool {
	return time.Now().Before(t.recheckAt) && (t.signer == nil || t.issuer.keys.Trusts(*t.signer))
}
