package login

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/auth/login/internal/clients"
	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	jwtBearer    = "urn:ietf:params:oauth:grant-type:jwt-bearer" //nolint:gosec // It is a grant's name.
	idJAGProfile = "urn:ietf:params:oauth:grant-profile:id-jag"
	idJAGType    = "oauth-id-jag+jwt"
	// longestIDJAG bounds how long a jti is remembered, and how stale the provider's word can be.
	longestIDJAG = time.Hour
)

// IDJAG is MCP's enterprise-managed authorization. A client presents an Identity
// Assertion JWT Authorization Grant, by which the Provider allows it access in
// the place of the person's consent, and gets one access token.
type IDJAG struct {
	// Verify is required. It checks that the Provider issued and signed the
	// assertion, and returns whom it names, with nil Groups if it is silent on them.
	// The Server checks the rest. Errors are as a Provider's.
	Verify func(ctx context.Context, assertion string) (Person, error)
	// MayOmitGroups and MayOmitEmail accept an assertion without groups, or without
	// a verified address. A rule that bars a group or an address then lets it pass.
	MayOmitGroups, MayOmitEmail bool
}

// idJAGClaims is from draft-ietf-oauth-identity-assertion-authz-grant, section 3.1.
type idJAGClaims struct {
	jwt.Claims
	Client string `json:"client_id"`
	// Resource is one string or several, as an audience is.
	Resource     jwt.Audience   `json:"resource"`
	Scope        string         `json:"scope"`
	Confirmation jsontext.Value `json:"cnf"`
	Details      jsontext.Value `json:"authorization_details"`
}

func (s *Server) describeIDJAG(m *oidc.Metadata) {
	if s.opts.IDJAG != nil {
		m.GrantTypes, m.GrantProfiles = append(m.GrantTypes, jwtBearer), []string{idJAGProfile}
	}
}

// redeemIDJAG stores no sign-in and gives no refresh token, so the provider decides again for each token.
func (s *Server) redeemIDJAG(ctx context.Context, client clients.Client, form url.Values) (tokens, error) {
	switch {
	case s.opts.IDJAG == nil:
		return tokens{}, refuse("unsupported_grant_type", "this login takes no ID-JAG; its operator can turn on login.id_jag")
	case s.signInOnly(client.ID):
		return tokens{}, refuse("unauthorized_client", "this client only signs people in, and has access to no resource")
	case !client.Proved && client.Origin != clients.Document: // MCP makes that one exception.
		return tokens{}, refuse("unauthorized_client", "an ID-JAG needs a client that authenticates, or whose id is the URL of its metadata")
	}
	said, err := parseIDJAG(form.Get("assertion"))
	if err == nil {
		err = said.check(s.opts.URL, client.ID, s.now())
	}
	if err != nil {
		return tokens{}, refuse("invalid_grant", err.Error())
	}
	in := signIn{Request: request{Client: client.ID, ClientName: client.Name}}
	if in.Person, err = s.opts.IDJAG.person(ctx, form.Get("assertion")); err != nil {
		return tokens{}, err
	}
	if err := s.authorizeIDJAG(&in, said, form); err != nil {
		return tokens{}, err
	}
	answer, err := s.tokensOf(in, in.Scopes)
	if err == nil {
		err = s.spendIDJAG(ctx, said)
	}
	if err != nil {
		return tokens{}, err
	}
	s.log.InfoContext(ctx, "signed in by ID-JAG", "subject", in.Person.Subject, "client", client.ID, "resource", in.Request.Resource, "scopes", in.Scopes)
	s.clients.Used(ctx, client)
	answer.Resource = in.Request.Resource
	return answer, nil
}

// parseIDJAG verifies nothing. Its errors repeat no part of the assertion.
func parseIDJAG(assertion string) (said idJAGClaims, _ error) {
	token, err := jose.ParseSignedCompact(assertion, oidc.Algorithms)
	if err != nil {
		return said, errors.New("assertion must be a JWT that is signed with a private key")
	}
	typ, _ := token.Signatures[0].Header.ExtraHeaders[jose.HeaderType].(string)
	if strings.TrimPrefix(strings.ToLower(typ), "application/") != idJAGType {
		return said, errors.New("the assertion's typ must be " + idJAGType)
	}
	if json.Unmarshal(token.UnsafePayloadWithoutVerification(), &said) != nil {
		return said, errors.New("a claim of the assertion is repeated, or has the wrong type")
	}
	return said, nil
}

func (c idJAGClaims) check(audience, client string, now time.Time) error {
	switch {
	case len(c.Audience) != 1 || c.Audience[0] != audience:
		return fmt.Errorf("the assertion's aud must be %s alone", audience)
	case c.Client != client:
		return errors.New("the assertion's client_id is not this client's")
	case c.Subject == "" || c.ID == "" || c.IssuedAt == nil || c.Expiry == nil:
		return errors.New("the assertion needs sub, jti, iat and exp")
	case c.ValidateWithLeeway(jwt.Expected{Time: now}, oidc.ClockSkew) != nil:
		return errors.New("the assertion has expired, or is not valid yet")
	case c.Expiry.Time().Sub(c.IssuedAt.Time()) > longestIDJAG:
		return errors.New("the assertion's exp must be within an hour of its iat")
	case c.Confirmation != nil || c.Details != nil: // To pass over either would give more than the provider did.
		return errors.New("the assertion is limited by cnf or authorization_details, which this login cannot enforce")
	default:
		return nil
	}
}

// person refuses an assertion that leaves out groups or email, since a rule that bars one would then let it pass.
func (o *IDJAG) person(ctx context.Context, assertion string) (Person, error) {
	switch person, err := o.Verify(ctx, assertion); {
	case errors.Is(err, ErrRefused):
		return Person{}, refuse("invalid_grant", "the assertion is not the provider's, or names nobody; the login's log says why").with(http.StatusBadRequest, err)
	case err != nil:
		return Person{}, unavailable("the provider's keys cannot be had; try again shortly", err)
	case person.Groups == nil && !o.MayOmitGroups:
		return Person{}, refuse("invalid_grant", "the assertion has no groups; have the provider send them, even if empty, or see login.id_jag.may_omit")
	case person.verifiedEmail() == "" && !o.MayOmitEmail:
		return Person{}, refuse("invalid_grant", "the assertion has no verified email; have the provider send one, or see login.id_jag.may_omit")
	default:
		return person, nil
	}
}

// authorizeIDJAG fills in the resource, and the scopes that the assertion, the form and Grants all allow.
func (s *Server) authorizeIDJAG(in *signIn, said idJAGClaims, form url.Values) error {
	scopes, _ := s.resources.parseScopes(said.Scope)
	named := []string(said.Resource)
	if len(named) == 0 {
		named = namedResources(form)
	}
	resource, err := s.resources.choose(named, scopes)
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refuse("invalid_grant", "the assertion does not fit a server: "+refused.Description)
	}
	in.Request.Resource = resource.URL
	if err := in.Request.checkTarget(form); err != nil {
		return err
	}
	if !s.admits(*in) {
		return refuse("invalid_grant", "this account may not sign in here; ask the server's operator")
	}
	if asked, _ := s.resources.parseScopes(form.Get("scope")); len(asked) > 0 {
		scopes = common(scopes, asked)
	}
	if len(scopes) == 0 {
		return refuse("invalid_scope", "the assertion's scope has none that was asked for; ask the provider for the server's scopes")
	}
	if in.Scopes = s.granted(*in, scopes); len(in.Scopes) == 0 {
		return refuse("invalid_scope", "this account is granted none of these scopes")
	}
	return nil
}

// spendIDJAG counts by client too, so that one which repeats an assertion cannot lock the person out of others.
func (s *Server) spendIDJAG(ctx context.Context, said idJAGClaims) error {
	if _, ok := s.signIns.Allow(said.Client + " " + said.Subject); !ok {
		return unavailable("this account has signed in too often; try again shortly", nil).with(http.StatusTooManyRequests, nil)
	}
	first, err := s.clients.Spend(ctx, idJAGType+" "+said.Subject, said.Claims)
	if err == nil && !first {
		return refuse("invalid_grant", "the assertion was already used; ask the provider for a new one")
	}
	return redisDown(err)
}
