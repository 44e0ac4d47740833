package live

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/oidc"
)

// server is the read or the write server, as the catalog has it.
type server struct {
	notes
	side config.Side
	url  string
	// tools are all that the catalog gives it.
	tools []*catalog.Tool
	// challenges is set once it has answered as a Postern server does.
	challenges bool
}

func (s *server) String() string { return fmt.Sprintf("the %s server", s.side) }

const (
	runThisCatalog = "restart the server with this catalog, and see that the URL is routed to it"
	passThrough    = "have the proxy pass this path to the server unchanged, with its Host, Authorization and WWW-Authenticate headers and no login of its own"
)

// listTools sends the request that a client may begin with. It runs no tool.
func (s *server) listTools(ctx context.Context, token string) (reply, error) {
	header := http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {"2025-11-25"},
	}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return send(ctx, http.MethodPost, s.url, header, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), maxToolListBytes)
}

// check goes from the server's bare URL to the name of its issuer.
func (s *server) check(ctx context.Context, issuers []string) {
	r, err := s.listTools(ctx, "")
	if err == nil && r.Status != http.StatusUnauthorized {
		err = oidc.StatusError{Address: s.url, Status: r.Status}
	}
	switch metadataURL := oidc.BearerChallenge(r.Header.Values("WWW-Authenticate"))["resource_metadata"]; {
	case isDown(err):
		s.add(Unchecked, "server-down", fmt.Sprintf("%s was not checked, as %v", s, err), fmt.Sprintf("start postern-%s, and check again", s.side))
	case r.Status == 0:
		s.add(Error, "server-connection", fmt.Sprintf("no client can connect, as %v", err), "serve this URL over TLS, with a certificate for its host that clients trust")
	case r.redirect(s.url) != nil:
		s.add(Error, "server-challenge", fmt.Sprintf("%s redirects to %s, where a client needs the 401 that starts a login", s.url, withoutQuery(r.redirect(s.url).String())), passThrough)
	case err != nil:
		s.add(Error, "server-challenge", fmt.Sprintf("%v to a request without a token, where a client needs the 401 that starts a login", err), passThrough)
	case metadataURL == "":
		s.add(Error, "server-challenge", fmt.Sprintf("the 401 of %s has no Bearer challenge with resource_metadata, so a client is not told where to sign in", s.url), passThrough)
	default:
		s.challenges = true
		s.checkMetadata(ctx, metadataURL, issuers)
	}
}

// checkMetadata takes the catalog's issuers, with "" for one that cannot be resolved here.
func (s *server) checkMetadata(ctx context.Context, address string, want []string) {
	var metadata struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
	}
	switch err := oidc.GetJSON(ctx, documents, address, &metadata); {
	case err != nil:
		s.add(Error, "resource-metadata", fmt.Sprintf("a client cannot learn where to sign in, as %v", err), "route that path to "+s.String()+" too, with no login")
	case metadata.Resource != s.url:
		s.add(Error, "resource-mismatch", fmt.Sprintf("the metadata at %s is of %q, so a client of %s refuses it", address, metadata.Resource, s.url), runThisCatalog)
	case !slices.Contains(want, "") && !slices.Equal(metadata.Issuers, want):
		s.add(Error, "server-issuers", fmt.Sprintf("%s sends clients to %q, and the catalog to %q", s, metadata.Issuers, want), runThisCatalog)
	default:
		s.pass("%s asks for a token, and its metadata names %s", s.url, strings.Join(metadata.Issuers, " and "))
	}
}
