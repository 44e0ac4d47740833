package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/oidc"
)

// discover returns the first document at the places, and where it is. It gives up where a client does.
func discover(ctx context.Context, places ...string) (m oidc.Metadata, address string, err error) {
	var failures []string
	for _, address := range places {
		if m, err = oidc.ReadMetadata(ctx, documents, address); err == nil {
			return m, address, nil
		}
		// A client goes on to the next place only where one has nothing.
		if failure, answered := errors.AsType[oidc.StatusError](err); !errors.Is(err, oidc.ErrNotDocument) && (!answered || failure.Status >= 500) {
			return oidc.Metadata{}, "", err
		}
		failures = append(failures, err.Error())
	}
	return oidc.Metadata{}, "", errors.New(strings.Join(failures, ", and "))
}

// checkName reports whether the metadata is that of the issuer.
func (n notes) checkName(m oidc.Metadata, address, issuer string) bool {
	if m.Issuer == issuer {
		return true
	}
	fix := "write the URL exactly as the provider gives it, or correct the provider's public address"
	switch {
	case strings.TrimSuffix(m.Issuer, "/") == strings.TrimSuffix(issuer, "/"):
		fix = fmt.Sprintf("write %q, as the slash at the end counts", m.Issuer)
	case strings.Contains(m.Issuer, "{tenantid}"):
		fix = "write your tenant's id in the URL"
	}
	n.add(Error, "issuer-mismatch", fmt.Sprintf("%s names the issuer %q, not %q, so its tokens are refused", address, m.Issuer, issuer), fix)
	return false
}

// checkCodeFlow reports whether a person can sign in with a browser.
func (n notes) checkCodeFlow(m oidc.Metadata, fix string) bool {
	omits := func(list []string, item string) bool { return list != nil && !slices.Contains(list, item) }
	switch {
	case !isSecure(m.AuthorizationURL) || !isSecure(m.TokenURL):
		n.add(Error, "code-flow", m.Issuer+" names no authorization_endpoint and token_endpoint on https, so nobody can sign in there", fix)
	case omits(m.ResponseTypes, "code") || omits(m.GrantTypes, "authorization_code"):
		n.add(Error, "code-flow", m.Issuer+" does not offer the authorization code flow, so nobody can sign in there", fix)
	default:
		return true
	}
	return false
}

// tryKeys fetches an issuer's keys as a server would, and says why if that
// fails or none of them can verify a token.
func tryKeys(ctx context.Context, issuer string) error {
	keys, err := oidc.DiscoverKeys(ctx, documents, issuer)
	if err == nil && len(keys) == 0 {
		return errors.New("its jwks_uri has no public signing key that will do")
	}
	return err
}
