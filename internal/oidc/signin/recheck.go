package signin

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/internal/oidc"
	"github.com/postern-mcp/postern/internal/oidc/codeflow"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

const sessionVersion = 1

// session is what a re-check needs of the last answer. It holds no claim that could go stale.
type session struct {
	Version      int    `json:"v"`
	RefreshToken string `json:"refresh_token"`
	// Sub is that claim, and Subject what the claim paths made of the person.
	Sub       string               `json:"sub"`
	Subject   string               `json:"subject"`
	HadGroups bool                 `json:"had_groups"`
	HadEmail  bool                 `json:"had_email"`
	Access    codeflow.AccessToken `json:"access,omitzero"`
	// HadFurther has the paths of the further claims.
	HadFurther []string `json:"had_further,omitempty"`
	// HadUserInfo says that userinfo did not refuse at sign-in, as it does where access tokens are for another API.
	HadUserInfo bool `json:"had_user_info,omitzero"`
}

// AccessToken returns the one that a session holds, if it holds one.
func AccessToken(encoded []byte) codeflow.AccessToken {
	var s session
	_ = json.Unmarshal(encoded, &s) // What is no session holds none.
	return s.Access
}

func (c *Client) withTokens(s session, tokens *oauth2.Token) session {
	if s.RefreshToken, s.Access = tokens.RefreshToken, (codeflow.AccessToken{}); c.options.KeepAccessToken {
		s.Access = codeflow.AccessOf(tokens)
	}
	return s
}

func (c *Client) sessionOf(said claims, info userInfo, person tool.Caller) session {
	return session{
		Version: sessionVersion, Sub: said.text("sub"), Subject: person.Subject,
		HadGroups: len(person.Groups) > 0, HadEmail: person.Email != "", HadFurther: c.furtherOf(person), HadUserInfo: info.refusal() == nil,
	}
}

func (s session) encode() []byte {
	if s.RefreshToken == "" {
		return nil
	}
	encoded, _ := json.Marshal(s, value.Lenient) // It has only text, numbers and booleans.
	return encoded
}

// Recheck asks the provider who the person is now, and fails with ErrRefused
// if they must sign in again. Unless next is nil, it replaces the session,
// even beside an error: the provider may have rotated its token before it failed.
func (c *Client) Recheck(ctx context.Context, encoded []byte) (person tool.Caller, next []byte, err error) {
	var last session
	if json.Unmarshal(encoded, &last) != nil || last.Version != sessionVersion || last.RefreshToken == "" {
		return tool.Caller{}, nil, fmt.Errorf("%w: this version has nothing to ask it with", ErrRefused)
	}
	flow, err := c.flow(ctx)
	if err != nil {
		return tool.Caller{}, nil, err
	}
	// To hang up would lose a rotated token. The client's timeout still holds.
	tokens, err := flow.Refresh(context.WithoutCancel(ctx), last.RefreshToken)
	if err != nil {
		return tool.Caller{}, nil, c.placed(err)
	}
	last = c.withTokens(last, tokens)
	person, err = c.reidentify(ctx, flow.Provider, tokens, last)
	if refusesPerson(err) {
		err = fmt.Errorf("%w: %w", ErrRefused, err)
	}
	if err != nil {
		return tool.Caller{}, last.encode(), err
	}
	last.HadGroups, last.HadEmail, last.HadFurther = len(person.Groups) > 0, person.Email != "", c.furtherOf(person)
	return person, last.encode(), nil
}

func (c *Client) reidentify(ctx context.Context, provider oidc.Metadata, tokens *oauth2.Token, last session) (tool.Caller, error) {
	info := c.userInfoOf(ctx, provider, tokens, last.Sub)
	said, err := c.verify(ctx, provider, tokens)
	if errors.Is(err, errNoIDToken) {
		return c.byUserInfo(provider, info, last)
	}
	if err != nil {
		return tool.Caller{}, err
	}
	person, err := c.identify(provider, info, said, c.options.Claims)
	if err == nil && (said.text("sub") != last.Sub || person.Subject != last.Subject) { // OpenID Connect Core, section 12.2
		err = fmt.Errorf("the new ID token %w", errOtherSubject)
	}
	// Gitea refreshes the tokens of a disabled account, and only its userinfo refuses.
	if err == nil && last.HadUserInfo {
		err = info.refusal()
	}
	return person, err
}

// byUserInfo is for a provider that gives no new ID token. Where it falls
// silent on groups, the old ones may be stale, and to assume none could lift a
// rule that bars a group. So only a new sign-in can tell.
func (c *Client) byUserInfo(provider oidc.Metadata, info userInfo, last session) (tool.Caller, error) {
	said, paths := claims{}, c.options.Claims
	said.setText("sub", last.Sub)
	paths.Subject = nil // Its other parts may be in ID tokens alone.
	person, err := c.identify(provider, info, said, paths)
	if err != nil {
		return tool.Caller{}, err
	}
	if (last.HadGroups && !said.namesGroups(person, paths)) || (last.HadEmail && person.Email == "") || c.lacksFurther(person, last.HadFurther) {
		return tool.Caller{}, fmt.Errorf("%w to say again what it said at sign-in; have it put groups, email and the claims that are passed on in userinfo, or give an ID token on refresh", ErrRefused)
	}
	person.Subject = last.Subject
	return person, nil
}
