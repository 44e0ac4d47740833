package credential

import (
	"time"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

const (
	// assumedLife is for a token that does not say when it ends.
	assumedLife = 5 * time.Minute
	// travelTime is left at a token's end, for it to reach the backend.
	travelTime = 10 * time.Second
)

// cachedToken is a token that serves until it expires, and is replaced from renewAt on.
type cachedToken struct {
	tool.Token
	renewAt time.Time
	// connection is an account's. See Presented.Connection.
	connection string
}

// newCachedToken plans a token's use. limit, unless it is zero, is when the
// caller's own token ends.
func newCachedToken(token *oauth2.Token, asked, limit time.Time) *cachedToken {
	end := oidc.ExpiryOf(token)
	if end.IsZero() {
		end = asked.Add(assumedLife)
	}
	life := end.Sub(asked)
	end = end.Add(-min(life/10, travelTime))
	if !limit.IsZero() && limit.Before(end) {
		end = limit
	}
	return &cachedToken{Token: tool.NewToken(token.AccessToken, end), renewAt: asked.Add(life / 4 * 3)}
}
