package auth

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/postern-mcp/postern/tool"
)

// clockSkew is how far the issuer's clock may be from ours.
const clockSkew = time.Minute

// claims is a token's payload. go-jose's decoder reads it because that one
// matches names exactly and refuses duplicates: "Scope" is not "scope".
type claims struct {
	Issuer          string           `json:"iss"`
	Subject         string           `json:"sub"`
	Expiry          *jwt.NumericDate `json:"exp"`
	NotBefore       *jwt.NumericDate `json:"nbf"`
	Email           string           `json:"email"`
	ClientID        string           `json:"client_id"`
	AuthorizedParty string           `json:"azp"`
	Scope           stringOrList     `json:"scope"`
	Scp             stringOrList     `json:"scp"`
	Groups          stringOrList     `json:"groups"`

	payload []byte
}

func parseClaims(payload []byte) (*claims, error) {
	c := &claims{payload: payload}
	if err := json.Unmarshal(payload, c); err != nil {
		return nil, fmt.Errorf("the token's claims cannot be read: %w", err)
	}
	if c.Subject == "" {
		return nil, errors.New("the token has no sub")
	}
	if c.Expiry == nil {
		return nil, errors.New("the token has no exp")
	}
	return c, nil
}

// validUntil returns when the token stops being accepted, or an error if it
// is not accepted now.
func (c *claims) validUntil(now time.Time) (time.Time, error) {
	end := c.Expiry.Time().Add(clockSkew)
	if !now.Before(end) {
		return time.Time{}, fmt.Errorf("the token expired at %s", c.Expiry.Time().UTC().Format(time.RFC3339))
	}
	if c.NotBefore != nil && now.Add(clockSkew).Before(c.NotBefore.Time()) {
		return time.Time{}, fmt.Errorf("the token is not valid before %s", c.NotBefore.Time().UTC().Format(time.RFC3339))
	}
	return end, nil
}

func (c *claims) caller() tool.Caller {
	scopes := c.Scope
	if len(scopes) == 0 {
		scopes = c.Scp
	}
	// Requests share these slices. Clipped, they are safe to append to.
	return tool.Caller{
		Issuer:  c.Issuer,
		Subject: c.Subject,
		Email:   c.Email,
		Client:  cmp.Or(c.ClientID, c.AuthorizedParty),
		Scopes:  slices.Clip(strings.FieldsFunc(strings.Join(scopes, " "), func(r rune) bool { return r == ' ' })),
		Groups:  slices.Clip(c.Groups),
		Claims:  slices.Clip(c.payload),
	}
}

// stringOrList is a claim that providers send in either form.
type stringOrList []string

// UnmarshalJSON implements json.Unmarshaler.
func (s *stringOrList) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]string)(s)) == nil {
		return nil
	}
	var one string
	if json.Unmarshal(data, &one) != nil {
		return errors.New("scope, scp and groups must each be a string or an array of strings")
	}
	*s = stringOrList{one}
	return nil
}
