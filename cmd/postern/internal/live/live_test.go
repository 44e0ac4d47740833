package live_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func issuerWith(keys string) string { return "auth: {issuers: [{url: ORIGIN/idp, " + keys + "}]}\n" }

func TestDiagnoses(t *testing.T) {
	t.Parallel()
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	nowhere := "http://" + testbed.FreeAddr(t)

	route := func(path string, handler http.HandlerFunc) func(*world) {
		return func(w *world) { w.routes[path] = handler }
	}
	says := func(name string, v any) func(*world) { return func(w *world) { w.metadata[name] = v } }
	both := func(overrides string) func(*world) { return func(w *world) { w.configure(overrides) } }
	checked := func(overrides string) func(*world) { return func(w *world) { w.checked = overrides } }
	loginWith := func(old, with string) func(*world) {
		return func(w *world) { w.checked = strings.Replace(withLogin, old, with, 1) }
	}
	type steps = []func(*world)
	login, unregistered := (*world).addLogin, says("registration_endpoint", nil)

	for name, test := range map[string]struct {
		spoil       steps
		want, words string
	}{
		"sound":              {nil, "", "offers PKCE"},
		"no issuer":          {steps{checked("auth: null")}, "error no-issuer", "`login`"},
		"no server":          {steps{checked("read: null")}, "error no-server", "offers PKCE"},
		"an unset variable":  {steps{checked("read: {url: {env: POSTERN_TEST_UNSET}}")}, "unchecked setting-missing", "POSTERN_TEST_UNSET"},
		"a variable, no URL": {steps{checked("read: {url: {env: PATH}}")}, "error setting-url", "write it in full"},

		"not running":        {steps{checked("read: {url: " + nowhere + "}")}, "unchecked server-down", "offers PKCE"},
		"down behind proxy":  {steps{route("/read/mcp", answer(502, nil))}, "unchecked server-down", "start postern-read"},
		"untrusted":          {steps{checked("read: {url: " + untrusted.URL + "}")}, "error server-connection", "certificate"},
		"not routed":         {steps{route("/read/mcp", http.NotFound)}, "error server-challenge", "answers 404"},
		"open to all":        {steps{route("/read/mcp", answer(200, nil))}, "error server-challenge", "answers 200"},
		"a proxy's login":    {steps{route("/read/mcp", redirect("/sso?session=1"))}, "error server-challenge", "/sso, where"},
		"challenge stripped": {steps{route("/read/mcp", answer(401, nil))}, "error server-challenge", "no Bearer challenge"},
		"metadata unrouted":  {steps{route(readMetadata, http.NotFound)}, "error resource-metadata", "route that path"},
		"metadata too large": {steps{route(readMetadata, answer(200, strings.Repeat("x", 1<<20)))}, "error resource-metadata", "too large"},
		"metadata in a loop": {steps{route(readMetadata, redirect(readMetadata))}, "error resource-metadata", "too many redirects"},
		"another resource":   {steps{route(readMetadata, answer(200, object{"resource": "other"}))}, "error resource-mismatch", "other"},
		"an older catalog":   {steps{func(w *world) { w.served = "auth: {issuers: [{url: ORIGIN/old}]}" }}, "error server-issuers", "/old"},

		"issuer down":      {steps{both("auth: {issuers: [{url: " + nowhere + "}]}")}, "error issuer-metadata", "does not answer"},
		"issuer not there": {steps{route(openID, answer(200, "a page"))}, "error issuer-metadata", "oauth-authorization-server/idp answers 404"},
		"a slash":          {steps{func(w *world) { w.metadata["issuer"] = w.origin + "/idp/" }}, "error issuer-mismatch", "slash"},
		"any tenant":       {steps{says("issuer", "/{tenantid}/v2.0")}, "error issuer-mismatch", "tenant's id"},
		"no keys":          {steps{route("/keys", answer(200, object{"keys": []int{}}))}, "error issuer-keys", "no public signing key"},
		"no endpoint":      {steps{says("token_endpoint", nil)}, "error code-flow", "token_endpoint"},
		"no code flow":     {steps{says("grant_types_supported", []string{"client_credentials"})}, "error code-flow", "authorization code"},
		"silent on PKCE":   {steps{says("code_challenge_methods_supported", nil)}, "warning pkce", "add a `login` section"},
		"plain PKCE":       {steps{says("code_challenge_methods_supported", []string{"plain"})}, "error pkce", "S256"},
		"no registration":  {steps{unregistered}, "error registration", "add a `login` section"},
		"documents alone":  {steps{unregistered, says("client_id_metadata_document_supported", true)}, "warning registration", "without a client ID"},
		"known clients":    {steps{unregistered, both(issuerWith("request_scopes: [use]"))}, "warning registration", "by hand"},
		"unknown scopes":   {steps{says("scopes_supported", []string{"shop:read"})}, "warning scopes", "invalid_scope: shop:books\""},
		"offline access":   {steps{both(issuerWith("request_scopes: [offline_access]"))}, "warning scopes", "prompt=consent"},
		"granted scopes":   {steps{says("scopes_supported", []string{"openid"}), both("auth: {grants: []}")}, "", ""},
		"a second issuer": {steps{login, says("code_challenge_methods_supported", nil),
			both(strings.Replace(withLogin, "auth: null", "", 1))}, "", "/idp publishes"},

		"introspection":       {steps{both(issuerWith("introspection: {id: p, secret: right-secret}"))}, "", "introspect tokens"},
		"its secret is wrong": {steps{both(issuerWith("introspection: {id: p, secret: wrong-secret}"))}, "error introspection", "401"},
		"its secret is absent": {steps{checked(issuerWith("introspection: {id: p, secret: {file: absent}}"))},
			"unchecked setting-missing", "introspection was not checked"},

		"login":            {steps{login}, "", "does not refuse the id and secret"},
		"login down":       {steps{login, route("/.well-known/oauth-authorization-server/login", answer(503, nil))}, "unchecked login-down", "/login/callback"},
		"login not routed": {steps{both(withLogin)}, "error issuer-metadata", "to postern-login"},
		"provider absent":  {steps{login, route(openID, http.NotFound)}, "error provider-metadata", "404"},
		"provider renamed": {steps{login, says("issuer", "other")}, "error issuer-mismatch", "other"},
		"provider's keys":  {steps{login, says("jwks_uri", nil)}, "error provider-keys", "jwks_uri"},
		"unknown redirect": {steps{login, route("/authorize", answer(400, nil))}, "error provider-redirect", "/login/callback"},
		"a page":           {steps{login, route("/authorize", answer(200, nil))}, "unchecked provider-redirect", "does not show"},
		"refused scopes":   {steps{login, route("/authorize", redirect("/login/callback?error=invalid_scope"))}, "error provider-request", "invalid_scope"},
		"wrong secret":     {steps{login, loginWith("right-secret", "wrong-secret")}, "error provider-secret", "expired"},
		"secret in doubt":  {steps{login, route("/token", answer(400, object{"error": "unauthorized_client"}))}, "unchecked provider-secret", "made-up code"},
		"secret untried":   {steps{login, route("/token", answer(500, nil))}, "unchecked provider-secret", "500"},
		"secret absent":    {steps{login, loginWith("right-secret", "{file: other}")}, "unchecked setting-missing", "knows postern-login's client"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			for _, spoil := range test.spoil {
				spoil(w)
			}
			wantFindings(t, w.check(t, ""), test.want, test.words)
		})
	}
}

func TestSubjectsThatMayBePairwiseAreAWarning(t *testing.T) {
	t.Parallel()
	for vouched, want := range map[bool]int{false: 1, true: 0} {
		w := newWorld(t)
		w.metadata["subject_types_supported"] = []string{"public", "pairwise"}
		w.checked = fmt.Sprintf(`write: {url: ORIGIN/write/mcp, redis: {env: UNSET}, secret: {env: UNSET}, audit: {store: {env: UNSET}, signing_key: {env: UNSET}},
  approvals: {url: ORIGIN/approvals, client: {id: pages}, public_subjects: %t}}`, vouched)
		if got := strings.Count(fmt.Sprint(w.check(t, "").Findings), "pairwise-subjects"); got != want {
			t.Errorf("vouched: %t; got %d warnings", vouched, got)
		}
	}
}

func TestAWorkingLoginAtGiteaIsNoError(t *testing.T) {
	t.Parallel()
	gitea, w := testbed.Gitea(t), newWorld(t)
	var client struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	made := gitea.API(t, http.MethodPost, "/user/applications/oauth2", `{"name":"postern","confidential_client":true,"redirect_uris":["`+w.origin+`/login/callback"]}`)
	if err := json.Unmarshal([]byte(made), &client); err != nil {
		t.Fatal(err)
	}
	w.addLogin()
	w.checked = strings.NewReplacer("ORIGIN/idp", gitea.URL, "id: postern", "id: "+client.ID, "right-secret", client.Secret).Replace(withLogin)
	wantFindings(t, w.check(t, ""), "unchecked provider-redirect, unchecked provider-secret", "made-up code")
}

func TestFindingHasItsSettingsPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	delete(w.metadata, "registration_endpoint")
	if f := w.check(t, "").Findings[0]; !strings.HasSuffix(f.File, "postern.yaml") || f.Line != 5 || f.Column != 12 {
		t.Errorf("got %+v, want the place of the issuer's URL", f)
	}
}

func TestSharedAudience(t *testing.T) {
	t.Setenv("READ_AUDIENCE", "api")
	w := newWorld(t)
	w.checked = withWrite + issuerWith("audience: {read: {env: READ_AUDIENCE}, write: api}")
	wantFindings(t, w.check(t, ""), "unchecked server-down, error shared-audience", "`require`")
}
