package accounts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/internal/config/safehttp"
	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/value"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	secretInForm = "client_secret_post"
)

// protectedResource is the metadata of RFC 9728.
type protectedResource struct {
	Resource string   `json:"resource"`
	Servers  []string `json:"authorization_servers"`
	Scopes   []string `json:"scopes_supported"`
}

// discoverMCP finds an MCP server's authorization server, as the protocol tells a client to.
func (p *provider) discoverMCP(ctx context.Context) (t target, err error) {
	server, err := url.Parse(p.mcp)
	if err != nil {
		return t, err
	}
	challenge, err := p.challenge(ctx)
	if err != nil {
		return t, err
	}
	origin := server.Scheme + "://" + server.Host
	places := []string{origin + resourcePath + strings.TrimSuffix(server.EscapedPath(), "/"), origin + resourcePath}
	if named := challenge["resource_metadata"]; named != "" {
		places = []string{named}
	}
	var about protectedResource
	for _, place := range places {
		if err = checkNamed(server, place); err == nil {
			err = oidc.GetJSON(ctx, p.http, place, &about)
		}
		if err == nil {
			break
		}
	}
	switch {
	case err != nil || len(about.Servers) == 0:
		return t, errors.Join(fmt.Errorf("%s names no authorization server; give the account an `issuer` in place of `mcp`", p.mcp), err)
	case !covers(about.Resource, server): // RFC 9728, section 3.3
		return t, fmt.Errorf("the metadata of %s is about another resource, %.200q", p.mcp, about.Resource)
	}
	if t.Metadata, err = p.issuerAmong(ctx, server, about.Servers); err != nil {
		return t, err
	}
	if t.resource, t.scopes = about.Resource, p.scopes; len(t.scopes) == 0 {
		usual := strings.Fields(cmp.Or(challenge["scope"], strings.Join(about.Scopes, " ")))
		_, t.scopes = oidc.SplitScopes(usual, p.barred)
	}
	return t, checkNamed(server, t.TokenURL)
}

// issuerAmong takes the catalog's issuer, or else the first that the server names. A client that was
// registered by hand always has the former, so the server cannot choose who gets its secret and its codes.
func (p *provider) issuerAmong(ctx context.Context, server *url.URL, named []string) (oidc.Metadata, error) {
	issuer := cmp.Or(p.discovery, &oidc.Discovery{Issuer: named[0], Client: p.http, Endpoint: oidc.CodeFlowEndpoint})
	if !slices.Contains(named, issuer.Issuer) {
		return oidc.Metadata{}, fmt.Errorf("%s names the issuer %.200q, and not the account's `issuer`, %q", p.mcp, named[0], issuer.Issuer)
	}
	if err := checkNamed(server, issuer.Issuer); err != nil {
		return oidc.Metadata{}, err
	}
	return issuer.Metadata(ctx)
}

// challenge is empty for a server that lets a stranger ping it.
func (p *provider) challenge(ctx context.Context) (map[string]string, error) {
	reply, err := p.post(ctx, p.mcp, []byte(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	return oidc.BearerChallenge(reply.Header.Values("WWW-Authenticate")), err
}

func (p *provider) post(ctx context.Context, address string, body []byte) (safehttp.Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return safehttp.Reply{}, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	return oidc.Send(p.http, request)
}

// checkNamed keeps a server elsewhere from pointing the login at its own machine.
func checkNamed(server *url.URL, address string) error {
	if err := oidc.CheckEndpoint(address); err != nil {
		return fmt.Errorf("%s names an address that will not do: %w", server.Host, err)
	}
	if named, _ := url.Parse(address); safehttp.IsLoopback(named.Hostname()) && !safehttp.IsLoopback(server.Hostname()) {
		return fmt.Errorf("%s names an address on loopback, %.200q", server.Host, address)
	}
	return nil
}

// covers reports whether a resource is the server, or a path above it.
func covers(resource string, server *url.URL) bool {
	u, err := oidc.ParseIdentifier(resource)
	return err == nil && safehttp.SameOrigin(u, server) && strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// registered is a client's answer in RFC 7591, section 3.2.1.
type registered struct {
	ID     string `json:"client_id"`
	Secret string `json:"client_secret,omitzero"`
}

const registerByHand = "register a client there by hand, and give it as the account's `client`"

func (p *provider) mayRegister(t target) error {
	if t.RegistrationURL == "" {
		return fmt.Errorf("%s lets no client register itself; %s", t.Issuer, registerByHand)
	}
	server, _ := url.Parse(p.mcp) // Discovery has parsed it.
	return checkNamed(server, t.RegistrationURL)
}

// register makes a client for one connection, as each MCP client does for its own user. So replicas
// have none to share, one that lapses costs one connection, and no provider can merge two grants.
func (p *provider) register(ctx context.Context, t target, callback string) (client registered, _ error) {
	if err := p.mayRegister(t); err != nil {
		return client, err
	}
	method := "client_secret_basic"
	if slices.Contains(t.TokenMethods, "none") {
		method = "none"
	} else if oidc.WantsSecretInForm(t.TokenMethods) {
		method = secretInForm
	}
	body, err := json.Marshal(struct {
		Name      string   `json:"client_name"`
		Redirects []string `json:"redirect_uris"`
		Grants    []string `json:"grant_types"`
		Responses []string `json:"response_types"`
		Method    string   `json:"token_endpoint_auth_method"`
	}{"Postern", []string{callback}, []string{"authorization_code", "refresh_token"}, []string{"code"}, method})
	if err != nil {
		return client, err
	}
	reply, err := p.post(ctx, t.RegistrationURL, body)
	if err == nil && (reply.Status/100 != 2 || json.Unmarshal(reply.Body, &client, value.Lenient) != nil || client.ID == "") {
		err = fmt.Errorf("%w, and gives no client; %s", oidc.StatusError{Address: t.RegistrationURL, Status: reply.Status}, registerByHand)
	}
	return client, err
}
