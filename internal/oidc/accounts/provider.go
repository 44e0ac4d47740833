package accounts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
)

// provider is the login.AccountProvider of one account, for one server.
type provider struct {
	// It has fixed, discovery or mcp. With mcp, a discovery is of the one issuer that the server may name.
	fixed     oidc.Metadata
	discovery *oidc.Discovery
	mcp       string

	// id is empty for a client that registers itself.
	id     string
	secret setting.Setting
	scopes []string
	// barred are the scopes that a token must not report: the write server's, for the read server.
	barred     []string
	parameters map[string]string
	http       *http.Client
}

// session says where a connection's tokens come from. It is fixed when the person sets out,
// so no later change of an MCP server's metadata sends a code or a refresh token elsewhere.
type session struct {
	Issuer      string   `json:"issuer,omitzero"`
	NamesIssuer bool     `json:"names_issuer,omitzero"`
	TokenURL    string   `json:"token_url"`
	Methods     []string `json:"methods,omitzero"`
	Resource    string   `json:"resource,omitzero"`
	// Registered is the connection's own client, if the catalog names none.
	Registered registered `json:"registered,omitzero"`
	Callback   string     `json:"callback,omitzero"`
	Verifier   string     `json:"verifier,omitzero"`

	RefreshToken string `json:"refresh_token,omitzero"`
}

// target is what discovery finds.
type target struct {
	oidc.Metadata
	resource string
	scopes   []string
}

func (p *provider) discover(ctx context.Context) (t target, err error) {
	t = target{Metadata: p.fixed, scopes: p.scopes}
	switch {
	case p.mcp != "":
		t, err = p.discoverMCP(ctx)
	case p.discovery != nil:
		t.Metadata, err = p.discovery.Metadata(ctx)
	}
	// With no scope at all, a provider gives its usual ones.
	if len(t.scopes) > 0 {
		t.scopes = t.WithOffline(t.scopes)
	}
	return t, err
}

func (p *provider) Begin(ctx context.Context, state, callback string) (string, []byte, error) {
	t, err := p.discover(ctx)
	if err != nil {
		return "", nil, err
	}
	s := t.session(callback)
	if p.id == "" {
		if s.Registered, err = p.register(ctx, t, callback); err != nil {
			return "", nil, err
		}
	}
	flow, err := p.flow(s)
	flow.Provider.AuthorizationURL = t.AuthorizationURL
	pending, encodeErr := json.Marshal(s)
	return flow.Address(state, s.Verifier, t.scopes, p.parametersFor(t)), pending, errors.Join(err, encodeErr)
}

func (t target) session(callback string) session {
	s := session{Issuer: t.Issuer, NamesIssuer: t.NamesIssuer, TokenURL: t.TokenURL, Resource: t.resource, Callback: callback, Verifier: oauth2.GenerateVerifier()}
	if oidc.WantsSecretInForm(t.TokenMethods) {
		s.Methods = []string{secretInForm}
	}
	return s
}

func (p *provider) parametersFor(t target) map[string]string {
	parameters := map[string]string{}
	if p.mcp != "" && slices.Contains(t.scopes, oidc.Offline) {
		parameters["prompt"] = "consent" // OpenID Connect Core, section 11
	}
	maps.Copy(parameters, p.parameters)
	return parameters
}

// flow reads the secret anew, so that it may be rotated.
func (p *provider) flow(s session) (flow codeflow.Client, err error) {
	flow = codeflow.Client{
		Provider: oidc.Metadata{Issuer: s.Issuer, NamesIssuer: s.NamesIssuer, TokenURL: s.TokenURL, TokenMethods: s.Methods},
		ID:       s.Registered.ID, Secret: s.Registered.Secret, RedirectURL: s.Callback, Resource: s.Resource, HTTP: p.http,
	}
	if p.id != "" {
		flow.ID = p.id
		flow.Secret, err = p.secret.Resolve()
	}
	return flow, err
}

func (p *provider) Finish(ctx context.Context, answer url.Values, pending []byte) (login.AccessToken, []byte, error) {
	return p.ask(pending, func(flow codeflow.Client, s session) (*oauth2.Token, error) {
		return flow.Finish(ctx, answer, s.Verifier)
	})
}

func (p *provider) Refresh(ctx context.Context, encoded []byte) (login.AccessToken, []byte, error) {
	return p.ask(encoded, func(flow codeflow.Client, s session) (*oauth2.Token, error) {
		tokens, err := flow.Refresh(ctx, s.RefreshToken)
		// A client that registered itself is replaced by connecting again.
		if failure, ok := errors.AsType[codeflow.TokenError](err); ok && failure.BlamesClient() && p.id == "" {
			err = fmt.Errorf("%w: %w", login.ErrRefused, err)
		}
		return tokens, err
	})
}

func (p *provider) ask(encoded []byte, grant func(codeflow.Client, session) (*oauth2.Token, error)) (none login.AccessToken, next []byte, _ error) {
	var s session
	if err := json.Unmarshal(encoded, &s); err != nil {
		return none, nil, err
	}
	flow, err := p.flow(s)
	if err != nil {
		return none, nil, err
	}
	tokens, err := grant(flow, s)
	if err != nil {
		return none, nil, err
	}
	if s.RefreshToken, s.Callback, s.Verifier = tokens.RefreshToken, "", ""; s.RefreshToken != "" {
		next, err = json.Marshal(s)
	}
	if err = errors.Join(err, p.accept(tokens)); err != nil {
		return none, next, err
	}
	return codeflow.AccessOf(tokens), next, nil
}

// accept refuses a token that must not go to this server.
func (p *provider) accept(tokens *oauth2.Token) error {
	if len(tokens.AccessToken) > oidc.MaxTokenBytes || strings.ContainsFunc(tokens.AccessToken, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the provider's access token is over 32 KiB, or has a character that a header cannot carry")
	}
	// GitHub and Slack part scopes with commas, and Twitch gives a list.
	reported := fmt.Sprint(tokens.Extra("scope"))
	for scope := range strings.FieldsFuncSeq(reported, func(r rune) bool { return strings.ContainsRune(" ,[]", r) }) {
		if slices.Contains(p.barred, scope) {
			return fmt.Errorf("%w to keep reading apart: its token for the read server has the write scope %s; ask the operator to give this account a client for each server", login.ErrRefused, scope)
		}
	}
	return nil
}
