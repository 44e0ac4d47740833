package login

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
)

// Resource is a server that tokens may be for.
type Resource struct {
	// URL is the server's public URL, and so its tokens' audience.
	URL string
	// Name is what the consent page calls it.
	Name   string
	Scopes []Scope
	// Write says that its scopes change things, so a person picks each of them.
	Write bool
	// Accounts are those that its tools act under. One Resource with Write, and one without, may have some.
	Accounts []Account
	// AccountsSecret is what it presents to get their tokens. It is asked each time.
	AccountsSecret func() (string, error)
}

// Scope is one thing that a person may consent to. Its Description may have several lines.
type Scope struct{ Name, Description string }

func (r Resource) names() []string {
	names := make([]string, len(r.Scopes))
	for i, scope := range r.Scopes {
		names[i] = scope.Name
	}
	return names
}

// described returns the scopes with these names, in the resource's order.
func (r Resource) described(names []string) []Scope {
	sorted := slices.Sorted(slices.Values(names))
	return slices.DeleteFunc(slices.Clone(r.Scopes), func(scope Scope) bool {
		_, named := slices.BinarySearch(sorted, scope.Name)
		return !named
	})
}

// lacking returns those of the scopes that are not the resource's.
func (r Resource) lacking(scopes []string) []string {
	_, rest := oidc.SplitScopes(scopes, r.names())
	return rest
}

type resources []Resource

func newResources(given []Resource) (all resources, _ error) {
	for _, r := range given {
		if _, err := oidc.ParseIdentifier(r.URL); err != nil {
			return nil, fmt.Errorf("a resource's URL: %w", err)
		}
		if _, taken := all.find(r.URL); taken {
			return nil, fmt.Errorf("two servers have the URL %s; give each its own", r.URL)
		}
		taken := slices.ContainsFunc(all.places(), func(p place) bool { return p.resource.Write == r.Write })
		if len(r.Accounts) > 0 && (taken || r.AccountsSecret == nil) {
			return nil, fmt.Errorf("%s has accounts, so it needs a secret for them, and must be the only %s server with any", r.URL, r.side())
		}
		all = append(all, r)
	}
	return all, nil
}

func (all resources) find(address string) (Resource, bool) {
	wanted := canonical(address)
	for _, r := range all {
		if canonical(r.URL) == wanted {
			return r, true
		}
	}
	return Resource{}, false
}

// choose follows RFC 8707. If no resource is named, only one may fit the scopes.
func (all resources) choose(named, scopes []string) (Resource, error) {
	fitting := slices.Clone(all)
	for _, address := range named {
		r, found := fitting.find(address)
		if !found {
			return Resource{}, refuse("invalid_target", "resource must be exactly one of: "+all.list())
		}
		fitting = resources{r}
	}
	if len(fitting) == 1 {
		if lacking := fitting[0].lacking(scopes); lacking != nil {
			return Resource{}, refuse("invalid_scope", fmt.Sprintf("%s has no scope %.100s", fitting[0].URL, lacking[0]))
		}
	}
	fitting = slices.DeleteFunc(fitting, func(r Resource) bool { return r.lacking(scopes) != nil })
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case len(fitting) == 0 && len(scopes) > 0:
		return Resource{}, refuse("invalid_scope", "no one server has all these scopes, and a token is for one server")
	default:
		return Resource{}, refuse("invalid_target", "send resource, as one of: "+all.list())
	}
}

func (all resources) list() string {
	urls := make([]string, len(all))
	for i, r := range all {
		urls[i] = r.URL
	}
	return strings.Join(urls, ", ")
}

// canonical evens out how clients spell one URL: the case of its scheme and host,
// a default port, a last slash, and a query that the user pasted with it. It is
// empty for what is no URL.
func canonical(address string) string {
	base, _, _ := strings.Cut(address, "?")
	u, err := oidc.ParseIdentifier(base)
	if err != nil || strings.Contains(address, "#") {
		return ""
	}
	usualPort := ":443"
	if u.Scheme == "http" {
		usualPort = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort) + strings.TrimRight(u.EscapedPath(), "/")
}

// parseScopes sets aside the scopes of OpenID Connect, which clients add by
// habit, unless a server has one of that name.
func (all resources) parseScopes(parameter string) (scopes []string, openID bool) {
	asked := slices.Compact(slices.Sorted(strings.FieldsSeq(parameter)))
	openID = slices.Contains(asked, "openid")
	return slices.DeleteFunc(asked, func(scope string) bool {
		return slices.Contains([]string{"openid", "profile", "email", oidc.Offline}, scope) &&
			!slices.ContainsFunc(all, func(r Resource) bool { return slices.Contains(r.names(), scope) })
	}), openID
}
