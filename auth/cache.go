package auth

import (
	"context"
	"crypto/sha256"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/postern-mcp/postern/tool"
)

const cachedTokens = 4096

// tokenCache spares a token that was verified before the cost of its
// signature. It holds hashes, so that memory holds no usable token.
type tokenCache struct {
	verifier *verifier
	verified *lru.Cache[[sha256.Size]byte, *verifiedToken]
}

func newTokenCache(verifier *verifier) (*tokenCache, error) {
	verified, err := lru.New[[sha256.Size]byte, *verifiedToken](cachedTokens)
	if err != nil {
		return nil, err
	}
	return &tokenCache{verifier: verifier, verified: verified}, nil
}

// caller gives the answer that verifying the token anew would give.
func (c *tokenCache) caller(ctx context.Context, raw string) (tool.Caller, error) {
	hash := sha256.Sum256([]byte(raw))
	if token, ok := c.verified.Get(hash); ok {
		if time.Now().Before(token.expires) && token.keys.trusts(token.signer) {
			return token.bearer(raw), nil
		}
		c.verified.Remove(hash)
	}
	token, err := c.verifier.verify(ctx, raw)
	if err != nil {
		return tool.Caller{}, err
	}
	c.verified.Add(hash, token)
	return token.bearer(raw), nil
}

// bearer returns the caller with its token, which the cache does not keep.
func (t *verifiedToken) bearer(raw string) tool.Caller {
	caller := t.caller
	caller.Token = tool.NewToken(raw, t.expiry)
	return caller
}
