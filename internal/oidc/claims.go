package oidc

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/value"
)

// Claims is a JSON object of claims. Names match exactly: "Groups" is not "groups".
type Claims map[string]jsontext.Value

// ParseClaims reads a token's payload. It refuses a name that is given twice.
func ParseClaims(payload []byte) (Claims, error) {
	var c Claims
	if err := json.Unmarshal(payload, &c, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("the token's claims cannot be read: %w", err)
	}
	return c, nil
}

// Has reports whether the claim is there, and not null.
func (c Claims) Has(name string) bool { return len(c[name]) > 0 && string(c[name]) != "null" }

// find returns the claim at path, or nil. A dot may lead into an object or be
// part of a name, so each reading is tried, and two that succeed are an error.
func (c Claims) find(path string) (found jsontext.Value, err error) {
	if c.Has(path) {
		found = c[path]
	}
	for dot := range len(path) {
		outer := c[path[:dot]]
		if path[dot] != '.' || len(outer) == 0 || outer[0] != '{' {
			continue
		}
		inner, err := ParseClaims(outer)
		if err != nil {
			return nil, err
		}
		switch claim, err := inner.find(path[dot+1:]); {
		case err != nil:
			return nil, err
		case claim != nil && found != nil:
			return nil, fmt.Errorf("the token has two claims that %s could mean", path)
		case claim != nil:
			found = claim
		}
	}
	return found, nil
}

// Text returns a string, or a number as it is written. An absent claim is "".
func (c Claims) Text(path string) (text string, err error) {
	claim, err := c.find(path)
	switch {
	case claim == nil:
		return "", err
	case strings.ContainsRune("-0123456789", rune(claim[0])):
		return string(claim), nil
	case json.Unmarshal(claim, &text, value.Lenient) != nil:
		return "", fmt.Errorf("the claim %s must be a string", path)
	default:
		return text, nil
	}
}

// List reads a claim that providers send as an array, or as one string.
func (c Claims) List(path string) ([]string, error) {
	claim, err := c.find(path)
	if claim == nil {
		return nil, err
	}
	var several []string
	if json.Unmarshal(claim, &several, value.Lenient) == nil {
		return several, nil
	}
	var one string
	if json.Unmarshal(claim, &one, value.Lenient) != nil {
		return nil, fmt.Errorf("the claim %s must be a string or an array of strings", path)
	}
	return []string{one}, nil
}

// words is List for a claim whose strings may each hold several scopes.
func (c Claims) words(path string) ([]string, error) {
	items, err := c.List(path)
	return strings.FieldsFunc(strings.Join(items, " "), func(r rune) bool { return r == ' ' }), err
}

// Values returns what a required value is looked for in.
func (c Claims) Values(path string) ([]string, error) {
	switch claim, err := c.find(path); {
	case claim == nil:
		return nil, err
	case IsScopeClaim(path):
		return c.words(path)
	case strings.ContainsRune(`"[{`, rune(claim[0])):
		return c.List(path)
	default: // a number, true or false
		return []string{string(claim)}, nil
	}
}

// IsScopeClaim reports whether the claim holds the scopes that a client asked for.
func IsScopeClaim(path string) bool { return path == "scope" || path == "scp" }
