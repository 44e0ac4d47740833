package signin

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
	"github.com/postern-mcp/postern/internal/value"
)

var errNoIDToken = errors.New("the token endpoint gave no ID token")

// flow reads the secret anew, so that it may be rotated.
func (c *Client) flow(ctx context.Context) (codeflow.Client, error) {
	provider, err := c.discovery.Metadata(ctx)
	secret, secretErr := c.options.Client.Secret.Resolve()
	return codeflow.Client{Provider: provider, ID: c.id, Secret: secret, RedirectURL: c.options.RedirectURL, HTTP: c.http}, errors.Join(err, secretErr)
}

// placed adds where the client is declared to an error that blames it.
func (c *Client) placed(err error) error {
	if failure, ok := errors.AsType[codeflow.TokenError](err); ok && failure.BlamesClient() && !errors.Is(err, ErrRefused) {
		return c.options.Client.ID.Errorf("%w", err)
	}
	return err
}

// verify fetches the keys anew, so one that was withdrawn is not trusted. Only a redeemed grant gets this far.
func (c *Client) verify(ctx context.Context, provider oidc.Metadata, tokens *oauth2.Token) (claims, error) {
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return nil, errNoIDToken
	}
	keys, err := oidc.FetchKeys(ctx, c.http, provider.KeysURL)
	if err != nil {
		return nil, err
	}
	id, err := oidc.Verify(ctx, raw, keys, c.issuer, c.id)
	if err != nil {
		return nil, err
	}
	var said claims
	switch err := json.Unmarshal(id.Payload, &said, value.Lenient); {
	case err != nil:
		return nil, err
	case said.text("sub") == "":
		return nil, errors.New("the ID token has no sub")
	case said.has("azp") && said.text("azp") != c.id:
		return nil, errors.New("the ID token was issued to another client")
	default:
		return said, nil
	}
}
