package oidc

import (
	"encoding/base64"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/value"
)

// ExpiryOf returns when an access token ends, by the issuer's answer or else by
// its exp, or the zero time. The signature is the backend's to check.
func ExpiryOf(token *oauth2.Token) time.Time {
	parts := strings.Split(token.AccessToken, ".")
	if !token.Expiry.IsZero() || len(parts) != 3 {
		return token.Expiry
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
