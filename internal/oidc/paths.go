package oidc

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/tool"
)

// ClaimPaths is auth.ClaimPaths, which documents the fields and converts to it.
type ClaimPaths struct {
	Subject               []string
	Email, Groups, Client string
	Scopes                []string
	Audience              string
	GroupsUnused          bool
}

// Caller returns whom a JSON payload names. It verifies nothing: the payload
// must be of a token that has been checked.
func (p ClaimPaths) Caller(payload []byte) (tool.Caller, error) {
	all, err := ParseClaims(payload)
	if err != nil {
		return tool.Caller{}, err
	}
	return p.CallerOf(all, payload)
}

// CallerOf is Caller for a payload that is already parsed.
func (p ClaimPaths) CallerOf(all Claims, payload []byte) (tool.Caller, error) {
	issuer, issuerErr := all.Text("iss")
	subject, subjectErr := p.subject(all)
	email, emailErr := firstText(all, p.Email, "email")
	client, clientErr := firstText(all, p.Client, "client_id", "azp", "cid", "appid")
	scopes, scopesErr := p.scopes(all)
	groups, groupsErr := all.List(cmp.Or(p.Groups, "groups"))
	if p.GroupsUnused {
		groupsErr = nil
	}
	if err := errors.Join(issuerErr, subjectErr, emailErr, clientErr, scopesErr, groupsErr); err != nil {
		return tool.Caller{}, err
	}
	if callsUnverified(all, email) {
		email = ""
	}
	// Requests share these slices. Clipped, they are safe to append to.
	return tool.Caller{
		Issuer: issuer, Subject: subject, Email: email, Client: client,
		Scopes: slices.Clip(scopes), Groups: slices.Clip(groups), Claims: slices.Clip(payload),
	}, nil
}

// callsUnverified finds an address that its holder may simply have typed in,
// whichever claim it was read from.
func callsUnverified(all Claims, address string) bool {
	flag := string(all["email_verified"])
	flagged, _ := all.Text("email") // Any other type is no address.
	return (flag == "false" || flag == `"false"`) && strings.EqualFold(address, flagged)
}

func (p ClaimPaths) subject(all Claims) (string, error) {
	paths := p.Subject
	if len(paths) == 0 {
		paths = []string{"sub"}
	}
	parts := make([]string, len(paths))
	for n, path := range paths {
		part, err := all.Text(path)
		switch {
		case err != nil:
			return "", err
		case part == "":
			return "", fmt.Errorf("the token has no %s", path)
		case len(paths) > 1:
			part = url.PathEscape(part)
		}
		parts[n] = part
	}
	return strings.Join(parts, "/"), nil
}

func (p ClaimPaths) scopes(all Claims) ([]string, error) {
	if len(p.Scopes) == 0 {
		if scopes, err := all.words("scope"); len(scopes) > 0 || err != nil {
			return scopes, err
		}
		return all.words("scp")
	}
	var scopes []string
	for _, path := range p.Scopes {
		more, err := all.words(path)
		if err != nil {
			return nil, err
		}
		scopes = append(scopes, more...)
	}
	return scopes, nil
}

// firstText reads the chosen path, or else the first usual claim that is text.
func firstText(all Claims, chosen string, usual ...string) (string, error) {
	if chosen != "" {
		return all.Text(chosen)
	}
	for _, name := range usual {
		if text, _ := all.Text(name); text != "" {
			return text, nil
		}
	}
	return "", nil
}

// NamesSub reports whether a subject that is made of these claims depends on sub.
func NamesSub(subject []string) bool { return len(subject) == 0 || slices.Contains(subject, "sub") }
