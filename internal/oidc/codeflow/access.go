package codeflow

import (
	"time"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
)

// AccessToken is an access token as it is kept. It is a secret.
type AccessToken struct {
	Token  string    `json:"token"`
	Issued time.Time `json:"issued"`
	// Expires is zero if the provider did not say.
	Expires time.Time `json:"expires,omitzero"`
}

// AccessOf returns the access token of an answer that has just come.
func AccessOf(tokens *oauth2.Token) AccessToken {
	return AccessToken{Token: tokens.AccessToken, Issued: time.Now(), Expires: oidc.ExpiryOf(tokens)}
}
