package codeflow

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
func (c Client) TryCredentials(ctx context.Context) error {
	_, err := c.Redeem(ctx, rand.Text(), oauth2.GenerateVerifier())
	switch failure, answered := errors.AsType[TokenError](err); {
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
