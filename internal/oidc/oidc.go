// Package oidc holds what the parts of Postern that check, issue or present
// tokens have in common, and that is no promise to a Go user.
package oidc

import (
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// MaxTokenBytes is the size of the largest access token. It leaves room for
	// one that lists some hundreds of groups.
	MaxTokenBytes = 32 << 10
	// MaxDocumentBytes bounds each reply of an issuer.
	MaxDocumentBytes = 1 << 20
	// ClockSkew is how far a signer's clock may be from ours.
	ClockSkew = time.Minute
)

// Algorithms are asymmetric alone: with HS256, a public key would do to sign.
var Algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// AlgorithmNames is Algorithms as text.
func AlgorithmNames() (names []string) {
	for _, algorithm := range Algorithms {
		names = append(names, string(algorithm))
	}
	return names
}

// WantsSecretInForm reports whether an endpoint with these methods of
// authentication takes a client's secret in the form alone.
func WantsSecretInForm(methods []string) bool {
	return slices.Contains(methods, "client_secret_post") && !slices.Contains(methods, "client_secret_basic")
}

// PrefixesOverlap reports whether an opaque token could be taken for that of
// either of two issuers. The one with no prefix gets only the tokens that are left.
func PrefixesOverlap(a, b string) bool {
	return (a == "") == (b == "") && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}
