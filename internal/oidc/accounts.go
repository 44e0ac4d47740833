package oidc

import (
	"crypto/sha256"
	"encoding/hex"
)

// DevIssuer is the name of the login of `postern dev`, which its servers reach without the network (RFC 6761).
const DevIssuer = "https://postern.invalid/login"

// AccountTokenPath is where, below login.internal.url or else login.url, a server gets a person's token. It posts
// a form of account, subject and perhaps refused, with its accounts_secret as a bearer token.
const AccountTokenPath = "/accounts/token"

// AccountToken is the answer there. It has a Token, or else a ConnectURL.
type AccountToken struct {
	Token string `json:"access_token,omitzero"`
	// ExpiresIn is in seconds.
	ExpiresIn float64 `json:"expires_in,omitzero"`
	// Connection changes when the person connects again, perhaps with another account of theirs.
	Connection string `json:"connection,omitzero"`
	ConnectURL string `json:"connect_url,omitzero"`
}

// TokenDigest names, as refused, a token that a backend has turned down.
func TokenDigest(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
