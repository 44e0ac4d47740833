package command_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestCheckLiveReadsATokenAndNeverPrintsIt(t *testing.T) {
	newSandbox(t)
	const token = "the-opaque-token"
	var issuer *httptest.Server
	issuer = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, `{"active":%t,"aud":"notes","sub":"clerk\u001b[2J","scope":"notes:read","token_type":"Bearer"}`, r.PostFormValue("token") == token)
			return
		}
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":%[1]q,"token_endpoint":%[1]q,"registration_endpoint":%[1]q,"introspection_endpoint":%[1]q}`, issuer.URL)
	}))
	defer issuer.Close()
	write(t, "postern.yaml", fmt.Sprintf("read: {url: http://%s/mcp}\nauth: {issuers: [{url: %s, audience: notes, introspection: {id: a, secret: b}}]}\n%s",
		testbed.FreeAddr(t), issuer.URL, readTool))
	write(t, "token", "\uFEFF"+token+"\r\n")

	try := func(input string, status int, want string, args ...string) {
		t.Helper()
		stdout, stderr := runWithInput(t, input, status, append([]string{"check"}, args...)...)
		wantText(t, stdout+stderr, want)
		if strings.Contains(stdout+stderr, token) || strings.Contains(stdout, "\x1b") {
			t.Errorf("%q printed the token, or an escape code: %q", args, stdout+stderr)
		}
	}
	const mayCall = "notes_list_notes  yes"
	t.Setenv("POSTERN_TOKEN", "")
	try("", 0, "postern.yaml:1:13: unchecked: the read server was not checked", "--live")
	try("", 0, mayCall, "--live", "--token-file", "token")
	try("Bearer "+token+"\n", 0, `{"name":"notes_list_notes","allowed":true}`, "--live", "--token-file", "-", "--json")
	try("another", 1, `{"ok":false`, "--live", "--token-file", "-", "--json")
	for _, bad := range []string{"", token + " " + token, `{"access_token":"` + token + `"}`, strings.Repeat("x", 2<<20)} {
		try(bad, 1, "does not hold one token", "--live", "--token-file", "-")
	}
	try("", 1, "name a file", "--live", "--token-file", token)
	try("", 2, "no arguments", "--live", token)
	try("", 2, "needs --live", "--token-file", "token")
	t.Setenv("POSTERN_TOKEN", token)
	try("", 0, mayCall, "--live")
}
