package oidc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// OpenIDPath is the name of the metadata in OpenID Connect Discovery, section 4.
	OpenIDPath = "/.well-known/openid-configuration"
	// OAuthPath is its name in RFC 8414, section 3.1.
	OAuthPath = "/.well-known/oauth-authorization-server"

	metadataLifetime = 5 * time.Minute
)

// Metadata is what an authorization server says of itself (RFC 8414, section 2).
type Metadata struct {
	Issuer               string   `json:"issuer"`
	KeysURL              string   `json:"jwks_uri"`
	ResponseTypes        []string `json:"response_types_supported"`
	AuthorizationURL     string   `json:"authorization_endpoint,omitzero"`
	TokenURL             string   `json:"token_endpoint,omitzero"`
	RevocationURL        string   `json:"revocation_endpoint,omitzero"`
	RegistrationURL      string   `json:"registration_endpoint,omitzero"`
	IntrospectionURL     string   `json:"introspection_endpoint,omitzero"`
	UserInfoURL          string   `json:"userinfo_endpoint,omitzero"`
	Scopes               []string `json:"scopes_supported,omitzero"`
	ResponseModes        []string `json:"response_modes_supported,omitzero"`
	GrantTypes           []string `json:"grant_types_supported,omitzero"`
	GrantProfiles        []string `json:"authorization_grant_profiles_supported,omitzero"`
	ChallengeMethods     []string `json:"code_challenge_methods_supported,omitzero"`
	TokenMethods         []string `json:"token_endpoint_auth_methods_supported,omitzero"`
	TokenSigning         []string `json:"token_endpoint_auth_signing_alg_values_supported,omitzero"`
	RevocationMethods    []string `json:"revocation_endpoint_auth_methods_supported,omitzero"`
	RevocationSigning    []string `json:"revocation_endpoint_auth_signing_alg_values_supported,omitzero"`
	IntrospectionMethods []string `json:"introspection_endpoint_auth_methods_supported,omitzero"`
	SubjectTypes         []string `json:"subject_types_supported,omitzero"`
	Algorithms           []string `json:"id_token_signing_alg_values_supported,omitzero"`
	NamesIssuer          bool     `json:"authorization_response_iss_parameter_supported,omitzero"`
	TakesDocuments       bool     `json:"client_id_metadata_document_supported,omitzero"`
}

// Places is where an issuer's metadata may be. For an issuer with no path, the last two are one.
type Places struct{ OAuth, OpenIDBeforePath, OpenID string }

// PlacesOf returns the zero Places for an issuer that is no URL.
func PlacesOf(issuer string) Places {
	u, err := url.Parse(issuer)
	if err != nil {
		return Places{}
	}
	origin, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	return Places{OAuth: origin + OAuthPath + path, OpenIDBeforePath: origin + OpenIDPath + path, OpenID: origin + path + OpenIDPath}
}

// ForClients lists them in the order in which an MCP client looks.
func (p Places) ForClients() []string {
	return slices.Compact([]string{p.OAuth, p.OpenIDBeforePath, p.OpenID})
}

func (p Places) forServers() []string { return []string{p.OpenID, p.OAuth} }
func (p Places) ofOpenID() []string   { return []string{p.OpenID} }

// ReadMetadata returns the metadata at one place, whichever issuer it names.
func ReadMetadata(ctx context.Context, client *http.Client, place string) (m Metadata, err error) {
	if err = GetJSON(ctx, client, place, &m); err == nil && m.Issuer == "" {
		err = fmt.Errorf("%s %w", place, ErrNotDocument)
	}
	return m, err
}

// Endpoint is what a Discovery looks for.
type Endpoint struct {
	name    string
	address func(Metadata) string
	places  func(Places) []string
}

// The endpoints that Postern looks for.
var (
	KeysEndpoint          = Endpoint{name: "jwks_uri", address: func(m Metadata) string { return m.KeysURL }, places: Places.forServers}
	IntrospectionEndpoint = Endpoint{name: "introspection_endpoint", address: func(m Metadata) string { return m.IntrospectionURL }, places: Places.forServers}
	SignInEndpoint        = Endpoint{name: "authorization_endpoint", address: func(m Metadata) string { return m.AuthorizationURL }, places: Places.ofOpenID}
	CodeFlowEndpoint      = Endpoint{name: "authorization_endpoint", address: SignInEndpoint.address, places: Places.ForClients}
)

// Discovery finds the first of an issuer's metadata that gives a safe address
// for an endpoint. It is safe for concurrent use.
type Discovery struct {
	Issuer string
	// Client comes from NewClient.
	Client   *http.Client
	Endpoint Endpoint

	last atomic.Pointer[discovered]
}

type discovered struct {
	Metadata
	at time.Time
}

// Metadata asks the issuer only if its last answer is some minutes old.
func (d *Discovery) Metadata(ctx context.Context) (Metadata, error) {
	if last := d.last.Load(); last != nil && time.Since(last.at) < metadataLifetime {
		return last.Metadata, nil
	}
	m, err := d.find(ctx)
	if err == nil {
		d.last.Store(&discovered{m, time.Now()})
	}
	return m, err
}

func (d *Discovery) find(ctx context.Context) (Metadata, error) {
	var failures []error
	for _, place := range d.Endpoint.places(PlacesOf(d.Issuer)) {
		m, err := ReadMetadata(ctx, d.Client, place)
		switch unsafe := CheckEndpoint(d.Endpoint.address(m)); {
		case err != nil:
		case m.Issuer != d.Issuer:
			err = fmt.Errorf("%s names the issuer %q, not %q; they must match exactly", place, m.Issuer, d.Issuer)
		case unsafe != nil:
			err = fmt.Errorf("%s gives no %s that will do: %w", place, d.Endpoint.name, unsafe)
		default:
			return m, nil
		}
		failures = append(failures, err)
	}
	return Metadata{}, errors.Join(failures...)
}

// MayBePairwise reports whether one person may have another sub at each client. Where a
// provider names both kinds, or neither, only its operator can vouch for what a client gets.
func (m Metadata) MayBePairwise(vouchedPublic bool) bool {
	public, pairwise := slices.Contains(m.SubjectTypes, "public"), slices.Contains(m.SubjectTypes, "pairwise")
	if public == pairwise {
		return !vouchedPublic
	}
	return pairwise
}
