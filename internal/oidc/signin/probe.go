package signin

import (
	"context"
	"crypto/rand"
	"errors"

	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc/codeflow"
)

// ErrCredentials is the provider's word that the client's id or secret is wrong.
var ErrCredentials = errors.New("the provider refuses the client")

// TryCredentials redeems a code that does not exist, to see whether the provider
// blames the code or the client. Some look at the code first, so nil is no proof.
func (c *Client) TryCredentials(ctx context.Context) error {
	flow, err := c.flow(ctx)
	if err != nil {
		return err
	}
	_, err = flow.Redeem(ctx, rand.Text(), oauth2.GenerateVerifier())
	switch failure, answered := errors.AsType[codeflow.TokenError](err); {
	case answered && failure.Ambiguous():
		return errors.New("the provider answers unauthorized_client, which some say of a made-up code too")
	case answered && failure.BlamesClient():
		return ErrCredentials
	case answered && failure.BlamesGrant():
		return nil
	default:
		return err
	}
}
