package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const deskViewerToken = "viewer-token-5f1c"

var deskAgent = harness.Identity{Subject: "agent", Scopes: []string{"desk:read", "desk:reply", "desk:remove"}}

// deskAPI echoes each request's credential, and never deduplicates. It drops
// the connection once it has carried out a write to the ticket "lost".
type deskAPI struct {
	mu       sync.Mutex
	requests []*http.Request
	dumps    []string
}

func (api *deskAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	dump, _ := httputil.DumpRequest(r, true)
	api.mu.Lock()
	api.requests, api.dumps = append(api.requests, r), append(api.dumps, string(dump))
	api.mu.Unlock()
	if r.Method != http.MethodGet && path.Base(r.URL.Path) == "lost" {
		panic(http.ErrAbortHandler)
	}
	fmt.Fprintf(w, `{"echo":%q}`, r.Header.Get("Authorization"))
}

func (api *deskAPI) received() (requests []*http.Request, dumps string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	return slices.Clone(api.requests), strings.Join(api.dumps, "\n")
}

func deployDesk(t *testing.T) (*harness.Deployment, *deskAPI) {
	t.Helper()
	api := &deskAPI{}
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	d := harness.Deploy(t, harness.Options{Services: fixture(t, "desk.yaml")})
	d.Read.Env = append(d.Read.Env, "DESK_URL="+server.URL, "VIEWER_TOKEN="+deskViewerToken)
	d.Write.Env = append(d.Write.Env, "DESK_URL="+server.URL, "TOKEN_URL="+d.Provider.URL+"/token", "CLIENT_SECRET="+harness.BackendSecret)
	return d, api
}

func TestHTTPToolsPresentTheirOwnCredentials(t *testing.T) {
	t.Parallel()
	d, api := deployDesk(t)
	read, write := d.Read.Start(t), d.Write.Start(t)
	reader, writer := read.As(t, deskAgent), write.As(t, deskAgent)

	shown := reader.Call("desk_get", `{"ticket":"1"}`).Result(t) +
		writer.Call("desk_reply", `{"ticket":"1"}`).Result(t) + writer.Call("desk_reply", `{"ticket":"2"}`).Result(t)
	if got := strings.Count(string(shown), "[redacted]"); got != 3 {
		t.Errorf("got %d hidden echoes, want 3, in %s", got, shown)
	}

	requests, dumps := api.received()
	var tokens []string
	for _, request := range requests {
		tokens = append(tokens, strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer "))
	}
	if len(tokens) != 3 || tokens[0] != deskViewerToken || tokens[1] != tokens[2] {
		t.Fatalf("got the tokens %q, want the viewer's and then another one twice", tokens)
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(tokens[1], ".")[1])
	harness.Must(t, err)
	var claims harness.JSON
	harness.Must(t, json.Unmarshal(payload, &claims))
	claims.Want(t, "iss", harness.JSONf("%q", d.Provider.URL))
	claims.Want(t, "client_id", harness.JSONf("%q", harness.BackendClient))
	claims.Want(t, "aud", `"https://desk.example.com"`)

	read.AwaitLog(t, "desk_get")
	write.AwaitLog(t, "desk_reply")
	wantNoText(t, dumps, reader.Token, writer.Token, harness.BackendSecret)
	wantNoText(t, fmt.Sprint(shown, read.Output(), write.Output(), d.Records(t)),
		reader.Token, writer.Token, harness.BackendSecret, deskViewerToken, tokens[1])
}

// net/http would resend both methods on a connection that it has used before.
func TestAnHTTPWriteWhoseReplyIsLostIsSentOnce(t *testing.T) {
	t.Parallel()
	for tool, method := range map[string]string{"desk_reply": http.MethodPost, "desk_remove": http.MethodDelete} {
		for name, warm := range map[string]bool{"fresh": false, "warm": true} {
			t.Run(tool+"/"+name, func(t *testing.T) {
				d, api := deployDesk(t)
				client := d.Write.Start(t).As(t, deskAgent)
				if warm {
					client.Call(tool, `{"ticket":"1","look_first":true}`).Result(t)
				}
				var id harness.JSON
				for _, key := range []harness.JSON{`"first"`, `"first"`, `"new"`, `null`} {
					got := client.Call(tool, harness.JSONf(`{"ticket":"lost","look_first":%t,"idempotency_key":%s}`, warm, key)).Error(t, "outcome_unknown")
					if id == "" {
						id = got.Get("operation_id")
					}
					got.Want(t, "operation_id", id)
				}

				requests, dumps := api.received()
				effects := slices.DeleteFunc(requests, func(r *http.Request) bool { return r.Method != method || r.URL.Path != "/tickets/lost" })
				if len(effects) != 1 || effects[0].Header.Get("Idempotency-Key") != id.Text() {
					t.Errorf("want one write, under the key %s, in:\n%s", id, dumps)
				}
				d.Verify(t).Succeeded(t)
			})
		}
	}
}
