package credential

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const (
	// assumedLife is for a token that does not say when it ends.
	assumedLife = 5 * time.Minute
	// travelTime is left at a token's end, for it to reach the backend.
	travelTime = 10 * time.Second
)

// newLease plans a token's use. limit, unless it is zero, is when the
// caller's own token ends.
func newLease(token *oauth2.Token, asked, limit time.Time) *lease {
	end := token.Expiry
	if end.IsZero() {
		end = statedExpiry(token.AccessToken)
	}
	if end.IsZero() {
		end = asked.Add(assumedLife)
	}
	life := end.Sub(asked)
	end = end.Add(-min(life/10, travelTime))
	if !limit.IsZero() && limit.Before(end) {
		end = limit
	}
	return &lease{Token: tool.NewToken(token.AccessToken, end), renewAt: asked.Add(life / 4 * 3)}
}

// statedExpiry returns a JWT's exp, or the zero time. The signature is the
// backend's to check.
func statedExpiry(token string) time.Time {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	var claims struct {
		Expiry float64 `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims, value.Lenient) != nil || claims.Expiry <= 0 {
		return time.Time{}
	}
	return time.Unix(int64(claims.Expiry), 0)
}
