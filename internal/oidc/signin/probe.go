package signin

import (
	"context"
	"crypto/rand"
	"errors"

	"golang.org/x/oauth2"
)

// ErrCredentials is the provider's word that the client's id or secret is wrong.
var ErrCredentials = errors.New("the provider refuses the client")

// TryCredentials redeems a code that does not exist, to see whether the provider
// blames the code or the client. Some look at the code first, so nil is no proof.
func (c *Client) TryCredentials(ctx context.Context) error {
	provider, err := c.discovery.Metadata(ctx)
	if err != nil {
		return err
	}
	_, err = c.grant(ctx, provider, func(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(ctx, rand.Text(), oauth2.VerifierOption(oauth2.GenerateVerifier()))
	})
	switch failure, answered := errors.AsType[tokenError](err); {
	case answered && failure.blamesClient():
		return ErrCredentials
	case answered && failure.blamesGrant():
		return nil
	default:
		return err
	}
}
