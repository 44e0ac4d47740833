package loginserver_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/oidc/signin/signintest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

type state = signintest.State

// blind leaves the other servers nothing of `login` that they could resolve, but its URL.
const blind = `
login: {redis: {env: POSTERN_TEST_NONE}, secret: {file: none}, provider: {client: {secret: {file: none}}}}
`

func TestATokenOpensItsOwnServerAlone(t *testing.T) {
	s := newSite(t)
	s.provider.With(func(p *state) { p.Audience = "api" })
	s.start("login: {provider: {parameters: {audience: api}}}")
	reads, err := readserver.New(t.Context(), readserver.Options{Catalog: s.Catalog, Overrides: []byte(blind), Logger: s.Logger})
	must(t, err)
	defer reads.Close()
	client := s.Client(t, reads.Handler(), login.Grant{Subject: "unused", Audience: s.origin + "/read/mcp"})

	token, consent := s.signIn("read")
	wantText(t, consent, "The editor", "lead@example.com", "shop:read", "Name the caller.")
	client.Token = token.AccessToken
	wantText(t, client.Call(t.Context(), "shop_whoami", "{}").Text, "someone")

	token, consent = s.signIn("write")
	wantText(t, consent, "make changes", "Refund an order.", "Not given", "Close the shop.")
	client.Token = token.AccessToken
	if got := client.Call(t.Context(), "shop_whoami", "{}").HTTPStatus; got != http.StatusUnauthorized || token.Extra("scope") != "shop:refund" {
		t.Errorf("a write token for %q got %d at the read server", token.Extra("scope"), got)
	}
}

func TestThePagesSignInWithoutAClientOfTheirOwn(t *testing.T) {
	s := newSite(t).start("")
	s.provider.With(func(p *state) { p.NoRefreshToken, p.Metadata["scopes_supported"] = true, []string{"offline_access"} })
	overrides := blind + fmt.Sprintf(`write: {redis: %q, secret: {env: null, file: secret}, approvals: {operators: '"finance" in approver.groups'}}`, testbed.Redis(t).URL())
	writes, err := writeserver.New(t.Context(), writeserver.Options{Catalog: s.Catalog, Overrides: []byte(overrides), Logger: s.Logger})
	must(t, err)
	defer writes.Close()
	s.mux.Handle("/approvals/", writes.Pages())

	wantText(t, s.browser().open(s.origin+"/approvals/unknown", nil).text, "lead@example.com", "Unfinished writes")
	s.provider.With(func(p *state) {
		if strings.Contains(p.Asked.Get("scope")+s.Logs(), "offline_access") {
			t.Errorf("the pages need no refresh token, but %q was asked for", p.Asked.Get("scope"))
		}
	})
}

func TestARefreshAsksTheProviderAgain(t *testing.T) {
	for name, c := range map[string]struct {
		side   string
		change func(*state)
	}{
		"a disabled account":     {"read", func(p *state) { p.Failures["/token"] = signintest.Failure{Status: 400, Code: "invalid_grant"} }},
		"a group that is barred": {"read", func(p *state) { p.ID["groups"] = []string{"contractors"} }},
		"a grant that is lost":   {"write", func(p *state) { p.ID["groups"] = []string{"sales"} }},
		"another subject":        {"read", func(p *state) { p.ID["sub"] = "u2" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t).start("")
			token, _ := s.signIn(c.side)
			token, err := s.refresh(token)
			must(t, err)
			s.provider.With(c.change)
			_, err = s.refresh(token)
			wantText(t, fmt.Sprint(err), "invalid_grant")
		})
	}
}

func TestAProviderThatRotatesItsTokenIsNeverShownAnOldOne(t *testing.T) {
	s := newSite(t).start("")
	s.provider.With(func(p *state) { p.Rotates = true })
	token, _ := s.signIn("read")

	s.provider.With(func(p *state) { p.Failures["/keys"] = signintest.Failure{Status: 503} })
	_, err := s.refresh(token)
	wantText(t, fmt.Sprint(err), "temporarily_unavailable")
	s.provider.With(func(p *state) { clear(p.Failures) })

	var twins sync.WaitGroup
	for range 2 {
		twins.Go(func() {
			if _, err := s.refresh(token); err != nil {
				t.Error(err)
			}
		})
	}
	twins.Wait()
	s.provider.With(func(p *state) {
		if p.Refreshes != 2 {
			t.Errorf("the provider refreshed %d times, want once in the outage and once after", p.Refreshes)
		}
	})
}

func TestWhatTheProviderWithholdsIsNotMadeUp(t *testing.T) {
	s := newSite(t).start("")
	s.provider.With(func(p *state) { p.NoRefreshToken, p.ID["email_verified"] = true, false })
	token, consent := s.signIn("read")
	if token.RefreshToken != "" || strings.Contains(consent, "lead@example.com") {
		t.Errorf("got the refresh token %q, after this page: %s", token.RefreshToken, consent)
	}
	wantText(t, s.Logs(), "gave no refresh token", "offline_access", "login.provider.remember_for")
}

func TestASignInMayOutlastItsTokenThoughTheProviderGivesNoRefreshToken(t *testing.T) {
	s := newSite(t).start("login: {provider: {remember_for: 8h, claims: {others: {level: level}}}}")
	s.provider.With(func(p *state) { p.NoRefreshToken, p.ID["email_verified"], p.ID["level"] = true, false, 2 })
	token, _ := s.signIn("write")
	for range 2 {
		var err error
		token, err = s.refresh(token)
		must(t, err)
	}
	got := claimsText(t, token)
	wantText(t, got, `"sub":"u1"`, `"groups":["finance"]`, `"level":2`, `"scope":"shop:refund"`)
	if strings.Contains(got, "lead@example.com") || strings.Contains(s.Logs(), "gave no refresh token") {
		t.Errorf("got %s, and the log %s", got, s.Logs())
	}
}

func TestAllowSeesTheProvidersClaims(t *testing.T) {
	s := newSite(t).start(`login: {allow: 'caller.claims.hd == "example.com"'}`)
	for _, domain := range []any{nil, "other.example"} {
		s.provider.With(func(p *state) { p.ID["hd"] = domain })
		wantText(t, s.begin(s.browser(), "read").url.String(), "error=access_denied")
	}
	s.provider.With(func(p *state) { p.ID["hd"] = "example.com" })
	s.signIn("read")
}

func TestWaysOfRegisteringCanBeTurnedOff(t *testing.T) {
	for _, on := range []bool{true, false} {
		t.Run(fmt.Sprint(on), func(t *testing.T) {
			s := newSite(t).start(fmt.Sprintf("login: {registration: %t, metadata_documents: %t}", on, on))
			metadata := s.browser().open(s.origin+"/.well-known/oauth-authorization-server/login", nil).text
			if strings.Contains(metadata, "registration_endpoint") != on || strings.Contains(metadata, "client_id_metadata_document_supported") != on {
				t.Errorf("got %s", metadata)
			}
		})
	}
}

func TestBadSettingsAreNamedTogether(t *testing.T) {
	s := newSite(t)
	for overrides, want := range map[string][]string{
		blind:                                    {"POSTERN_TEST_NONE", "no such file"},
		"login: {secret: short}":                 {"(overrides):1:17: the secret has 5 bytes"},
		"{read: null, write: null}":              {"no server to issue tokens for"},
		"{login: null, auth: null, write: null}": {"no `login` section"},
	} {
		_, err := s.open(overrides)
		wantText(t, fmt.Sprint(err), want...)
	}
}

func TestItStartsDuringAnOutageAndIsReadyWithRedis(t *testing.T) {
	s := newSite(t)
	s.redis.Stop(t)
	s.provider.With(func(p *state) { p.Failures["/.well-known/openid-configuration"] = signintest.Failure{Status: 503} })
	admin := testbed.FreeAddr(t)
	server, err := s.open(fmt.Sprintf("login: {listen: %q, admin: %q}", testbed.FreeAddr(t), admin))
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- server.Serve(ctx) }()
	defer func() { stop(); must(t, <-ended) }()
	await := func(what string, holds func() bool) {
		for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("it is never %s", what)
			}
		}
	}
	readiness := func() int { return s.browser().open("http://"+admin+"/readyz", nil).status }

	await("serving", func() bool { return strings.Contains(s.Logs(), `"serving"`) })
	if got := readiness(); got != http.StatusServiceUnavailable {
		t.Errorf("without Redis, /readyz answers %d", got)
	}
	s.redis.Start(t)
	await("ready", func() bool { return readiness() == http.StatusOK })

	s.mux.Handle("/", server.Handler())
	wantText(t, s.begin(s.browser(), "read").text, "provider cannot be reached")
	s.provider.With(func(p *state) { clear(p.Failures) })
	s.signIn("read")
}
