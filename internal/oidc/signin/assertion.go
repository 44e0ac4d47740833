package signin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/go-jose/go-jose/v4"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/tool"
)

// Assertions reads what the provider has signed of a person and a client
// presents. Since a client may present anything, the keys are kept, and not fetched for each.
type Assertions struct {
	client *Client
	keys   *oidc.KeySet
}

// Assertions does not touch the network.
func (c *Client) Assertions(log *slog.Logger) Assertions {
	return Assertions{c, oidc.NewKeySet(c.issuer, c.http, log)}
}

// Person checks the issuer, the signature and the expiry, and reads the claims
// as Finish does. What the assertion is, and whom it is for, is the caller's to check.
func (a Assertions) Person(ctx context.Context, assertion string) (tool.Caller, error) {
	person, err := a.read(ctx, assertion)
	if err != nil && !errors.Is(err, oidc.ErrUnavailable) {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return person, err
}

func (a Assertions) read(ctx context.Context, assertion string) (tool.Caller, error) {
	token, err := jose.ParseSignedCompact(assertion, oidc.Algorithms)
	if err != nil {
		return tool.Caller{}, errors.New("the assertion is not a signed JWT")
	}
	said, err := oidc.ParseClaims(token.UnsafePayloadWithoutVerification())
	if err != nil {
		return tool.Caller{}, err
	}
	if issuer := claims(said).text("iss"); issuer != a.client.issuer {
		return tool.Caller{}, fmt.Errorf("expected the issuer %q, got %.100q", a.client.issuer, issuer)
	}
	keys, err := a.keys.Lookup(ctx, token.Signatures[0].Header.KeyID)
	if err != nil {
		return tool.Caller{}, err
	}
	if _, err := oidc.Verify(ctx, assertion, keys, a.client.issuer, ""); err != nil {
		return tool.Caller{}, err
	}
	// There is no token for userinfo, and the subject is the one that this client gets at sign-in.
	return a.client.identify(oidc.Metadata{SubjectTypes: []string{"public"}}, nil, claims(said), a.client.options.Claims)
}
