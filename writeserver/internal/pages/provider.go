package pages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/setting"
	"github.com/postern-mcp/postern/writeserver/internal/approval"
)

const (
	providerTimeout  = 10 * time.Second
	metadataLifetime = 5 * time.Minute
	maxDocumentBytes = 1 << 20
)

// provider is the pages' side of OpenID Connect's authorization code flow.
type provider struct {
	issuer, clientID, redirectURL string
	// secret is read for each sign-in, so it may be rotated.
	secret   setting.Setting
	scopes   []string
	client   *http.Client
	metadata atomic.Pointer[metadata]
}

type metadata struct {
	*oidc.Provider
	fetched time.Time
}

func newProvider(o Options, redirectURL string) (*provider, error) {
	issuer, issuerErr := o.Issuer.Resolve()
	id, idErr := o.Section.ClientID.Resolve()
	_, secretErr := o.Section.ClientSecret.Resolve()
	given := cmp.Or(o.IssuerClient, http.DefaultClient)
	return &provider{
		issuer: issuer, clientID: id, redirectURL: redirectURL, secret: o.Section.ClientSecret,
		scopes: slices.Compact(slices.Sorted(slices.Values(o.Section.Scopes))),
		client: &http.Client{Timeout: providerTimeout, Transport: guarded{cmp.Or(given.Transport, http.DefaultTransport)}},
	}, errors.Join(issuerErr, idErr, secretErr)
}

func (p *provider) discover(ctx context.Context) (*oidc.Provider, error) {
	if known := p.metadata.Load(); known != nil && time.Since(known.fetched) < metadataLifetime {
		return known.Provider, nil
	}
	found, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.issuer)
	if err != nil {
		return nil, err
	}
	if signIn, err := url.Parse(found.Endpoint().AuthURL); err != nil || requireTLS(signIn) != nil {
		return nil, errors.New("the issuer's metadata has no authorization_endpoint on https or loopback")
	}
	p.metadata.Store(&metadata{found, time.Now()})
	return found, nil
}

func (p *provider) config(found *oidc.Provider) *oauth2.Config {
	return &oauth2.Config{ClientID: p.clientID, Endpoint: found.Endpoint(), RedirectURL: p.redirectURL, Scopes: p.scopes}
}

func (p *provider) signInURL(ctx context.Context, state string, a attempt, extra []oauth2.AuthCodeOption) (string, error) {
	found, err := p.discover(ctx)
	if err != nil {
		return "", err
	}
	return p.config(found).AuthCodeURL(state, append(extra, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))...), nil
}

// redeem turns the provider's answer to an attempt into the person's claims.
func (p *provider) redeem(ctx context.Context, answer url.Values, a attempt) (json.RawMessage, error) {
	if answer.Has("iss") && answer.Get("iss") != p.issuer { // RFC 9207
		return nil, errors.New("the answer is from another issuer")
	}
	ctx = oidc.ClientContext(ctx, p.client)
	found, err := p.discover(ctx)
	if err != nil {
		return nil, err
	}
	tokens, err := p.exchange(ctx, found, answer.Get("code"), a.Verifier)
	if err != nil {
		return nil, err
	}
	c, err := p.verify(ctx, found, tokens, a.Nonce)
	if err != nil {
		return nil, err
	}
	// A failure here is final, since a rule may bar someone for a group that only userinfo names.
	if !c.complete() && found.UserInfoEndpoint() != "" {
		if err := c.addUserInfo(ctx, found, tokens); err != nil {
			return nil, err
		}
	}
	if givesOnlyPairwiseSubjects(found) {
		c[approval.Pairwise] = json.RawMessage("true")
	}
	return c.kept()
}

func givesOnlyPairwiseSubjects(found *oidc.Provider) bool {
	var offered struct {
		Types []string `json:"subject_types_supported"`
	}
	return found.Claims(&offered) != nil || (len(offered.Types) > 0 && !slices.Contains(offered.Types, "public"))
}

func (p *provider) exchange(ctx context.Context, found *oidc.Provider, code, verifier string) (tokens *oauth2.Token, err error) {
	config := p.config(found)
	if config.ClientSecret, err = p.secret.Resolve(); err != nil {
		return nil, err
	}
	if config.ClientSecret == "" {
		config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	tokens, err = config.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the reply may repeat the secret.
		return nil, fmt.Errorf("the token endpoint answered %d %.40q; check write.approvals.client", refused.Response.StatusCode, refused.ErrorCode)
	}
	return tokens, err
}

// verify fetches the keys anew, so one that was withdrawn is not trusted. Only a redeemed code gets this far.
func (p *provider) verify(ctx context.Context, found *oidc.Provider, tokens *oauth2.Token, nonce string) (claims, error) {
	raw, _ := tokens.Extra("id_token").(string)
	if raw == "" {
		return nil, errors.New("the token endpoint gave no ID token")
	}
	id, err := found.VerifierContext(ctx, &oidc.Config{ClientID: p.clientID}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	var c claims
	switch err := id.Claims(&c); {
	case err != nil:
		return nil, err
	case id.Nonce != nonce:
		return nil, errors.New("the ID token does not have this sign-in's nonce")
	case c.has("azp") && c.text("azp") != p.clientID:
		return nil, errors.New("the ID token was issued to another client")
	default:
		return c, nil
	}
}

// guarded keeps every exchange with the provider on TLS, and bounds its reply.
type guarded struct{ next http.RoundTripper }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := requireTLS(r.URL); err != nil {
		return nil, err
	}
	reply, err := g.next.RoundTrip(r)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxDocumentBytes)
	}
	return reply, err
}

func requireTLS(u *url.URL) error {
	_, err := setting.Literal(u.Scheme+"://"+u.Host, setting.Origin{Place: "the issuer's metadata"}).ResolveSecureURL()
	return err
}
