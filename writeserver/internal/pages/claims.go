package pages

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/tool"
)

// claims is a map, so that names match exactly: "Groups" is not "groups".
type claims map[string]json.RawMessage

func (c claims) has(name string) bool { return c[name] != nil && string(c[name]) != "null" }

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text) // Any other type reads as absent.
	return text
}

func (c claims) complete() bool { return c.has("groups") && c.has("email") && c.has("email_verified") }

func (c claims) addUserInfo(ctx context.Context, found *oidc.Provider, tokens *oauth2.Token) error {
	var more claims
	info, err := found.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Claims(&more) != nil {
		// The library's error quotes the reply, which may repeat the token.
		return errors.New("the issuer's userinfo endpoint gave no claims; mend it, or have the ID token carry email, email_verified and groups")
	}
	if more.text("sub") != c.text("sub") { // OpenID Connect Core, section 5.3.2
		return errors.New("userinfo is about another subject than the ID token")
	}
	// email_verified speaks only of the address that it came with.
	if !c.has("email") {
		delete(c, "email_verified")
	} else if more.text("email") != c.text("email") {
		delete(more, "email_verified")
	}
	for name, claim := range more {
		if !c.has(name) {
			c[name] = claim
		}
	}
	return nil
}

// kept returns the claims that a session holds, if they name a person.
func (c claims) kept() (json.RawMessage, error) {
	for _, name := range []string{"nonce", "at_hash", "c_hash", "s_hash", "jti"} {
		delete(c, name)
	}
	text, err := json.Marshal(c)
	if err == nil {
		_, err = personOf(text)
	}
	return text, err
}

func personOf(text json.RawMessage) (tool.Caller, error) {
	var c claims
	if json.Unmarshal(text, &c) != nil || c.text("sub") == "" {
		return tool.Caller{}, errors.New("the ID token has no sub")
	}
	person := tool.Caller{Issuer: c.text("iss"), Subject: c.text("sub"), Email: c.text("email"), Claims: text}
	if one := c.text("groups"); one != "" {
		person.Groups = []string{one}
	} else if c.has("groups") && json.Unmarshal(c["groups"], &person.Groups) != nil {
		return tool.Caller{}, errors.New("the groups claim must be a string or an array of strings")
	}
	return person, nil
}

func recorded(person tool.Caller) audit.Caller {
	return audit.Caller{Issuer: person.Issuer, Subject: person.Subject, Email: person.Email, Client: person.Client}
}
