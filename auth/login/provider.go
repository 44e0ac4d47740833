package login

import (
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
	"github.com/postern-mcp/postern/internal/value"
)

// ErrRefused is a Provider's word that a person declined, or has no access.
var ErrRefused = codeflow.ErrRefused

// Provider is where people prove who they are. Any replica may get any of its
// calls. An error that is not ErrRefused means that it could not tell. Errors are
// logged, so they must hold no secret.
type Provider interface {
	// Begin returns where to send the browser, which comes back to the Server's
	// URL + "/callback" with the attempt's state, and what Finish will need.
	Begin(ctx context.Context, attempt Attempt) (address string, pending []byte, err error)
	// Finish reads the callback's query. The session is for Recheck: a sign-in
	// that has none gets no refresh token.
	Finish(ctx context.Context, callback url.Values, pending []byte) (person Person, session []byte, err error)
	// Recheck asks whether the person still has access. No two calls for one
	// session overlap. A new session replaces the old one even beside an error,
	// since the provider may have spent the old one.
	Recheck(ctx context.Context, session []byte) (person Person, newSession []byte, err error)
}

// stableProvider is that of `postern dev`, whose URL changes between runs. Its
// name replaces the URL as the issuer in access tokens, towards SignInOnly clients,
// and in metadata that is requested under its host, so that people keep one identity.
type stableProvider interface{ StableIssuer() string }

// Attempt is a sign-in that is about to go to the Provider.
type Attempt struct {
	State string
	// Afresh has the provider ask who is there, though it may remember someone.
	Afresh bool
	// SignInOnly says that no session is needed.
	SignInOnly bool
	// OwnPage says that the person is on their way to the page of their accounts.
	OwnPage bool
}

// Person is who signed in. Subject is required.
type Person struct {
	Subject string `json:"subject"`
	// Email reaches no token and no rule unless it is verified.
	Email         string   `json:"email,omitzero"`
	EmailVerified bool     `json:"email_verified,omitzero"`
	Groups        []string `json:"groups,omitzero"`
	// Further is a JSON object of claims that the person's tokens carry, or nil.
	// One that has the name of a token's own claim, such as scope, is left out.
	Further json.RawMessage `json:"further,omitzero"`
	// Claims are the provider's, as a JSON object. Only Admit sees them.
	Claims json.RawMessage `json:"-"`
}

func (p Person) verifiedEmail() string {
	if !p.EmailVerified {
		return ""
	}
	return p.Email
}

// furtherClaims is empty if Further is no JSON object.
func (p Person) furtherClaims() value.Object {
	parsed, _ := value.ParseReply(p.Further, value.DefaultLimits())
	claims, _ := parsed.(value.Object)
	return slices.DeleteFunc(claims, func(claim value.Field) bool { return oidc.IsReservedClaim(claim.Name) })
}
