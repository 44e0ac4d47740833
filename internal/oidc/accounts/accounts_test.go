package accounts

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/oidc"
)

const (
	resourceAt = "https://notes.test/.well-known/oauth-protected-resource/mcp"
	issuerAt   = "https://id.test/.well-known/openid-configuration"
	registerAt = "https://id.test/register"
	tokenAt    = "https://id.test/token"
	challenge  = "WWW-Authenticate"
	movedTo    = "moved to "
)

// web is every host, in memory. It maps an address to its reply, which is an error if it names one.
type web struct {
	pages map[string]string
	// sent has the last body that each address was sent.
	sent map[string]string
}

func newWeb(changes map[string]string) *web {
	w := &web{sent: map[string]string{}, pages: map[string]string{
		resourceAt: `{"resource":"https://notes.test/mcp","authorization_servers":["https://id.test"],"scopes_supported":["notes:read","notes:write"]}`,
		issuerAt: `{"issuer":"https://id.test","authorization_endpoint":"https://id.test/authorize","token_endpoint":"https://id.test/token",
			"registration_endpoint":"https://id.test/register","token_endpoint_auth_methods_supported":["none"]}`,
		registerAt: `{"client_id":"made-1"}`,
		tokenAt:    `{"access_token":"access-1","token_type":"bearer","refresh_token":"refresh-1","expires_in":60}`,
	}}
	maps.Copy(w.pages, changes)
	return w
}

func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	w.sent[r.URL.String()] = string(body)
	reply, page := httptest.NewRecorder(), w.pages[r.URL.String()]
	reply.Header().Set("Content-Type", "application/json")
	reply.Header().Set(challenge, cmp.Or(w.pages[challenge], "Bearer"))
	if to, moved := strings.CutPrefix(page, movedTo); moved {
		reply.Header().Set("Location", to)
		reply.WriteHeader(http.StatusTemporaryRedirect)
	} else if page == "" {
		reply.WriteHeader(http.StatusNotFound)
	} else if strings.HasPrefix(page, `{"error"`) {
		reply.WriteHeader(http.StatusBadRequest)
	}
	_, _ = reply.WriteString(page)
	return reply.Result(), nil
}

func (w *web) account(t testing.TB, section config.Account, side config.Side) login.Account {
	account, err := newAccount(&section, side, oidc.NewClient(&http.Client{Transport: w}))
	if err != nil {
		t.Fatal(err)
	}
	return account
}

func connect(t testing.TB, account login.Account) (asked url.Values, session []byte, _ error) {
	address, pending, err := account.Provider.Begin(t.Context(), "state", "https://mcp.test/callback")
	if err != nil {
		return nil, nil, err
	}
	_, query, _ := strings.Cut(address, "?")
	asked, _ = url.ParseQuery(query)
	_, session, err = account.Provider.Finish(t.Context(), url.Values{"code": {"code-1"}}, pending)
	return asked, session, err
}

func literal(text string) setting.Setting { return setting.Literal(text, setting.Origin{}) }

var (
	notes   = config.Account{MCP: literal("https://notes.test/mcp"), Scopes: [2][]string{config.WriteSide: {"notes:write"}}}
	tracker = config.Account{
		Issuer: literal("https://id.test"), Clients: [2]config.OIDCClient{{ID: literal("postern")}, {ID: literal("postern")}},
		Scopes: [2][]string{config.ReadSide: {"profile", "issues:read"}, config.WriteSide: {"profile", "issues:write"}},
	}
)

func TestAnMCPServerIsDiscoveredAndNamedAsTheResource(t *testing.T) {
	w := newWeb(nil)
	account := w.account(t, notes, config.ReadSide)
	asked, session, err := connect(t, account)
	if got := asked.Get("client_id") + " " + asked.Get("scope") + " " + asked.Get("resource"); err != nil || got != "made-1 notes:read https://notes.test/mcp" {
		t.Fatalf("asked for %q: %v", got, err)
	}

	// A refresh token goes where it came from, whatever the server says later.
	w.pages[issuerAt] = strings.ReplaceAll(w.pages[issuerAt], tokenAt, "https://elsewhere.test/token")
	if _, _, err := account.Provider.Refresh(t.Context(), session); err != nil {
		t.Fatal(err)
	}
	if got, want := w.sent[tokenAt], "client_id=made-1&grant_type=refresh_token&refresh_token=refresh-1&resource=https%3A%2F%2Fnotes.test%2Fmcp"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDiscoveryRefusesWhatCannotBeTrusted(t *testing.T) {
	usual := newWeb(nil).pages
	for _, c := range []struct{ at, old, new, want string }{
		{resourceAt, "notes.test/mcp", "bank.test/mcp", "another resource"},
		{resourceAt, "notes.test/mcp", "notes.test/m", "another resource"},
		{resourceAt, `"https://id.test"`, "", "names no authorization server"},
		{resourceAt, "https://id.test", "http://id.test", "will not do"},
		{resourceAt, "https://id.test", "https://localhost", "loopback"},
		{challenge, "", `Bearer resource_metadata="http://127.0.0.1/secrets"`, "loopback"},
		{issuerAt, tokenAt, "http://127.0.0.1/token", "loopback"},
		{issuerAt, registerAt, "http://[::1]/register", "loopback"},
		{issuerAt, registerAt, "", "register a client there by hand"},
		{registerAt, "client_id", "error", "register a client there by hand"},
	} {
		w := newWeb(map[string]string{c.at: strings.Replace(usual[c.at], c.old, c.new, 1)})
		if _, _, err := connect(t, w.account(t, notes, config.ReadSide)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: got %v, want %q", c.new, err, c.want)
		}
		for address := range w.sent {
			if !strings.HasPrefix(address, "https://notes.test/") && !strings.HasPrefix(address, "https://id.test/") {
				t.Errorf("with %s: %s was asked", c.new, address)
			}
		}
	}
}

func TestAnMCPServerCannotChooseWhoGetsAClientsSecret(t *testing.T) {
	byHand := notes
	byHand.Issuer, byHand.Clients[config.ReadSide] = literal("https://id.test"), config.OIDCClient{ID: literal("postern"), Secret: literal("secret")}
	usual := newWeb(nil).pages
	for named, connects := range map[string]bool{`"https://id.test"`: true, `"https://other.test","https://id.test"`: true, `"https://other.test"`: false} {
		w := newWeb(map[string]string{resourceAt: strings.Replace(usual[resourceAt], `"https://id.test"`, named, 1)})
		other := strings.NewReplacer("id.test", "other.test").Replace
		w.pages[other(issuerAt)], w.pages[other(tokenAt)] = other(usual[issuerAt]), usual[tokenAt]
		asked, _, err := connect(t, w.account(t, byHand, config.ReadSide))
		if _, leaked := w.sent[other(tokenAt)]; leaked || (err == nil) != connects || (connects && asked.Get("resource") != "https://notes.test/mcp") {
			t.Errorf("with %s: the other issuer was sent the secret: %t; asked for %v: %v", named, leaked, asked, err)
		}
	}
}

func TestTheReadServerGetsNoTokenThatReportsAWriteScope(t *testing.T) {
	for reported, refused := range map[string]bool{
		`"profile issues:read"`: false, `null`: false,
		`"issues:read issues:write"`: true, `"issues:read,issues:write"`: true, `["issues:read","issues:write"]`: true,
	} {
		w := newWeb(map[string]string{tokenAt: `{"access_token":"access-1","scope":` + reported + `}`})
		if _, _, err := connect(t, w.account(t, tracker, config.ReadSide)); errors.Is(err, login.ErrRefused) != refused || (err != nil) != refused {
			t.Errorf("for reads, with %s: got %v", reported, err)
		}
		if _, _, err := connect(t, w.account(t, tracker, config.WriteSide)); err != nil {
			t.Errorf("for writes, with %s: got %v", reported, err)
		}
	}
}

func TestOfflineAccessIsNoWriteScope(t *testing.T) {
	section := tracker
	section.Scopes[config.WriteSide] = []string{"issues:write", "offline_access"}
	w := newWeb(map[string]string{tokenAt: `{"access_token":"access-1","scope":"issues:read offline_access"}`})
	if _, _, err := connect(t, w.account(t, section, config.ReadSide)); err != nil {
		t.Error(err)
	}
}

func TestARefreshEndsAConnectionOnlyIfConnectingAgainWouldHelp(t *testing.T) {
	for _, c := range []struct {
		section config.Account
		code    string
		ends    bool
	}{
		{tracker, "invalid_grant", true}, {tracker, "unauthorized_client", true}, {tracker, "temporarily_unavailable", false},
		{tracker, "invalid_client", false}, {notes, "invalid_client", true},
	} {
		w := newWeb(nil)
		account := w.account(t, c.section, config.WriteSide)
		_, session, _ := connect(t, account)
		w.pages[tokenAt] = `{"error":"` + c.code + `"}`
		if _, _, err := account.Provider.Refresh(t.Context(), session); err == nil || errors.Is(err, login.ErrRefused) != c.ends {
			t.Errorf("%s: got %v, want it to end the connection: %t", c.code, err, c.ends)
		}
	}
}

func TestAStoredSessionStillRefreshes(t *testing.T) {
	const stored = `{"issuer":"https://id.test","names_issuer":true,"token_url":"https://id.test/token","methods":["client_secret_post"],` +
		`"resource":"https://notes.test","registered":{"client_id":"made-0","client_secret":"s"},"refresh_token":"refresh-0"}`
	w := newWeb(nil)
	_, _, err := w.account(t, notes, config.WriteSide).Provider.Refresh(t.Context(), []byte(stored))
	if got, want := w.sent[tokenAt], "client_id=made-0&client_secret=s&grant_type=refresh_token&refresh_token=refresh-0&resource=https%3A%2F%2Fnotes.test"; err != nil || got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
	// Other terms would void every stored connection.
	if got, want := w.account(t, tracker, config.ReadSide).Terms, "0dcf842f3815e1c946b6858f31130649"; got != want {
		t.Errorf("got the terms %s, want %s", got, want)
	}
}

func FuzzDiscovery(f *testing.F) {
	usual := newWeb(nil).pages
	f.Add(`Bearer resource_metadata="`+resourceAt+`", scope="notes:read notes:write"`, usual[resourceAt], usual[issuerAt], usual[registerAt], usual[tokenAt])
	f.Fuzz(func(t *testing.T, header, resource, issuer, registration, token string) {
		w := newWeb(map[string]string{challenge: header, resourceAt: resource, issuerAt: issuer, registerAt: registration, tokenAt: token})
		asked, _, _ := connect(t, w.account(t, notes, config.ReadSide))
		if strings.Contains(" "+asked.Get("scope")+" ", " notes:write ") {
			t.Errorf("the read server asks for %q", asked.Get("scope"))
		}
		for address := range w.sent {
			if !strings.HasPrefix(address, "https://") {
				t.Errorf("%s was asked", address)
			}
		}
	})
}

func TestARedirectTakesNoSecretElsewhereAndNothingToLoopback(t *testing.T) {
	for _, test := range []struct {
		from, to string
		followed bool
	}{
		{tokenAt, "https://id.test/token/", true},
		{resourceAt, "https://cdn.test/resource", true},
		{tokenAt, "https://elsewhere.test/token", false},
		{registerAt, "http://localhost/register", false},
		{resourceAt, "http://localhost/resource", false},
		{issuerAt, "https://127.0.0.1/issuer", false},
	} {
		w := newWeb(nil)
		w.pages[test.to], w.pages[test.from] = w.pages[test.from], movedTo+test.to
		_, _, err := connect(t, w.account(t, notes, config.ReadSide))
		if _, asked := w.sent[test.to]; asked != test.followed || (err == nil) != test.followed {
			t.Errorf("from %s to %s: asked %v, and got %v", test.from, test.to, asked, err)
		}
	}
}
