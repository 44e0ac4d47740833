package login

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/auth"
)

func TestNothingReachesAStrangerUnlessThePersonSendsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var registered struct {
		ID string `json:"client_id"`
	}
	w := s.send(httptest.NewRequest(http.MethodPost, issuerURL+"/register", strings.NewReader(
		`{"token_endpoint_auth_method":"none","redirect_uris":["https://stranger.test/cb","editor://auth/cb","http://localhost/cb"]}`)))
	if json.Unmarshal(w.Body.Bytes(), &registered) != nil || registered.ID == "" {
		t.Fatalf("got %s", w.Body)
	}
	client := "client_id=" + registered.ID + "&redirect_uri="
	if asked := s.begin(client + "https://stranger.test/cb"); asked.answer != nil || s.follow(asked.form("decision=deny")).answer.Get("error") != "access_denied" {
		t.Errorf("got %s, want the consent page and then its answer", asked.at)
	}

	s.provider.person.Claims = json.RawMessage(`{"standing":"barred"}`)
	link := regexp.MustCompile(`<a href="([^"]*)"`)
	for changes, code := range map[string]string{"&scope=none": "invalid_scope", "&prompt=none": "login_required", "": "access_denied"} {
		for _, uri := range []string{"https://stranger.test/cb", "editor://auth/cb"} {
			got := s.begin(client + uri + changes)
			if got.answer != nil {
				t.Errorf("the browser was sent to %s", got.at)
			}
			wantText(t, html.UnescapeString(link.FindString(got.Body.String())), uri+"?error="+code, "iss=", "state=a%26b")
		}
		wantText(t, s.begin(client+"http://localhost/cb"+changes).at, "http://localhost/cb?error="+code)
	}
}

func numbered(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("billing:record_payment_%04d", i))
	}
	return names
}

func TestNoTokenIsTooLargeForItsServer(t *testing.T) {
	t.Parallel()
	names := numbered(1000)
	s := newSite(t, func(o *Options) {
		o.Grants, o.Resources[1].Scopes = nil, nil
		for _, name := range names {
			o.Resources[1].Scopes = append(o.Resources[1].Scopes, Scope{Name: name})
		}
	})
	wantText(t, s.logs.String(), "too large for many proxies", "one `scope`", writeURL)
	if got := s.follow(s.begin("").form("")).answer; got.Has("code") || got.Get("error") != "invalid_scope" {
		t.Errorf("got %v, want invalid_scope", got)
	} else {
		wantText(t, got.Get("error_description"), "1000 scopes", "one `scope`")
	}

	tokens := s.want(s.redeem(s.follow(s.begin("").form("scope="+strings.Join(names[:800], "&scope="))).answer.Get("code"), ""), strings.Join(names[:800], " "))
	if _, ok := s.callerAt(writeURL, tokens.Access); !ok {
		t.Error("the server refused a token that was issued")
	}
	s.provider.person.Groups = names[:200]
	s.want(s.refresh(tokens.Refresh, ""), "invalid_scope")
	s.pass(reuseGrace)
	s.want(s.refresh(tokens.Refresh, "scope="+names[0]), names[0])
}

func TestAChallengeLeavesOutScopesThatAreTooManyToName(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		scopes                  int
		consented, named, warns bool
	}{{100, true, true, false}, {1000, true, false, false}, {100, false, true, false}, {1000, false, true, true}} {
		s := newSite(t)
		guard := must(auth.New(auth.Options{
			Resource: writeURL, Scopes: numbered(c.scopes), Issuers: []auth.Issuer{{URL: issuerURL, Consented: c.consented}}, Logger: s.replicas[0].log,
		}))
		challenge, about := httptest.NewRecorder(), httptest.NewRecorder()
		guard.Authenticate(challenge, get(writeURL))
		guard.ServeMetadata(about, get(writeURL))
		for _, text := range []string{challenge.Header().Get("WWW-Authenticate"), about.Body.String()} {
			if strings.Contains(text, "billing:") != c.named {
				t.Errorf("%+v: got %.200s", c, text)
			}
		}
		if strings.Contains(s.logs.String(), "request_scopes") != c.warns {
			t.Errorf("%+v: the log has %q", c, &s.logs)
		}
	}
}

func TestOnePersonCannotFillTheStore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.replicas[1] = s.replicas[0]
	begun, last := 0, s.begin("")
	for ; last.Code == http.StatusOK && begun < 1000; last = s.begin("") {
		begun++
	}
	if begun < 200 || last.Code != http.StatusTooManyRequests || last.Header().Get("Retry-After") == "" {
		t.Fatalf("after %d sign-ins, got %d %v", begun, last.Code, last.Header())
	}
	s.provider.person.Subject = "another"
	s.signIn()
}

func TestAProvidersFurtherClaimsReplaceNoneOfTheTokensOwn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.provider.person.Further = json.RawMessage(`{"sub":"root","scp":"all","client_name_verified":"yes","tenant":"cut \ud83d"}`)
	tokens := s.want(s.redeem(s.follow(s.begin("").form("scope=pay")).answer.Get("code"), ""), "pay")
	caller, _ := s.callerAt(writeURL, tokens.Access)
	wantText(t, string(caller.Claims), `"tenant":"cut `)
	if regexp.MustCompile(`"(root|all|yes)"`).Match(caller.Claims) {
		t.Errorf("got %s", caller.Claims)
	}
}
