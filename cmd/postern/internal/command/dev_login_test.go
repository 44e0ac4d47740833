package command_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/oauth2"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// signInAt takes an MCP client from a bare URL to a token, and refreshes that once.
func signInAt(t *testing.T, address, consent string) *dev.Endpoint {
	t.Helper()
	return signInToRefresh(t, address, consent)()
}

func signInToRefresh(t *testing.T, address, consent string) (refresh func() *dev.Endpoint) {
	t.Helper()
	const redirectURI = "http://localhost/callback"
	tokens := transport.NewMemoryTokenStore()
	c := must(client.NewOAuthStreamableHttpClient(address, client.OAuthConfig{RedirectURI: redirectURI, TokenStore: tokens, PKCEEnabled: true}))
	defer c.Close()
	err := c.Start(t.Context())
	if err == nil {
		_, err = c.Initialize(t.Context(), mcp.InitializeRequest{})
	}
	handler := client.GetOAuthHandler(err)
	if handler == nil {
		t.Fatalf("got %v, want to be asked to sign in", err)
	}
	if err := handler.RegisterClient(t.Context(), "An editor"); err != nil {
		t.Fatal(err)
	}
	verifier := oauth2.GenerateVerifier()
	login := visit(must(handler.GetAuthorizationURL(t.Context(), "state", oauth2.S256ChallengeFromVerifier(verifier))))
	wantText(t, login.page, `value="developer"`)
	asked := login.submit("name=developer")
	wantText(t, asked.page, "An editor", "Add a note.")
	asked.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	answer := must(url.Parse(asked.submit(consent).header.Get("Location"))).Query()
	if err := handler.ProcessAuthorizationCallback(t.Context(), answer, verifier); err != nil {
		t.Fatal(err)
	}
	return func() *dev.Endpoint {
		renewed := must(handler.RefreshToken(t.Context(), must(tokens.GetToken(t.Context())).RefreshToken))
		return &dev.Endpoint{URL: address, Token: renewed.AccessToken}
	}
}

func TestDevSignsAClientInAsTheHolderOfAnEarlierToken(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, bothTools+"        scope: add\n")
	first, stop := startDev(t, "--listen", testbed.FreeAddr(t))
	wantText(t, call(t, signInAt(t, first.Write.URL, "decision=allow&scope=add"), "notes_add_note", addNote), `"deduplicated":false`)
	stop()

	second, stop := startDev(t, "--listen", testbed.FreeAddr(t))
	defer stop()
	for _, caller := range []*dev.Endpoint{
		{URL: second.Write.URL, Token: first.Write.Token}, signInAt(t, second.Write.URL, "decision=allow&scope=add"),
	} {
		wantText(t, call(t, caller, "notes_add_note", addNote), `"deduplicated":true`)
	}
	wantCount(t, db, "notes", 1)

	misplaced := must(http.NewRequest(http.MethodPost, second.Write.URL, strings.NewReader("{}")))
	misplaced.Header.Set("Authorization", "Bearer "+second.Read.Token)
	if got := (&visitor{client: http.DefaultClient}).send(misplaced).status; got != http.StatusUnauthorized {
		t.Errorf("the read server's token at the write server: got status %d, want 401", got)
	}
}

func TestDevGivesItsClaimsToWhoeverSignsIn(t *testing.T) {
	newSandbox(t)
	newNotes(t, bothTools+"        scope: add\n        allow: [{if: caller.claims.tenant == \"acme\"}]\n")
	stack, stop := startDev(t, "--listen", testbed.FreeAddr(t), "--claim", "tenant=acme")
	defer stop()
	wantText(t, call(t, signInAt(t, stack.Write.URL, "decision=allow&scope=add"), "notes_add_note", addNote), `"deduplicated":false`)
}
