package auth

import (
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
)

// claims is a token's payload, or what introspection says of it.
type claims struct {
	Issuer    string           `json:"iss"`
	Expiry    *jwt.NumericDate `json:"exp"`
	NotBefore *jwt.NumericDate `json:"nbf"`

	all     oidc.Claims
	payload []byte
}

func parseClaims(payload []byte) (*claims, error) {
	all, err := oidc.ParseClaims(payload)
	if err != nil {
		return nil, err
	}
	c := &claims{all: all, payload: payload}
	if err := json.Unmarshal(payload, c, value.Lenient); err != nil {
		return nil, fmt.Errorf("the token's claims cannot be read: %w", err)
	}
	return c, nil
}

// checkTime refuses a token that is early, or late by grace or more.
func (c *claims) checkTime(now time.Time, grace time.Duration) error {
	if c.Expiry != nil && !now.Before(c.Expiry.Time().Add(grace)) {
		return fmt.Errorf("the token expired at %s", c.Expiry.Time().UTC().Format(time.RFC3339))
	}
	if c.NotBefore != nil && now.Add(oidc.ClockSkew).Before(c.NotBefore.Time()) {
		return fmt.Errorf("the token is not valid before %s", c.NotBefore.Time().UTC().Format(time.RFC3339))
	}
	return nil
}
