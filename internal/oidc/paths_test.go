package oidc

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestClaimPaths(t *testing.T) {
	type paths = ClaimPaths
	for _, test := range []struct {
		paths        paths
		claims, want string
	}{
		{paths{Groups: "realm_access.roles"}, `"groups":["x"],"realm_access": { "roles": ["a"] }`, `"s" ["a"] [] "" ""`},
		{paths{Groups: "https://acme.com/groups"}, `"https://acme.com/groups":["a b"]`, `"s" ["a b"] [] "" ""`},
		{paths{Groups: "cognito:groups"}, `"cognito:groups":"a"`, `"s" ["a"] [] "" ""`},
		{paths{Groups: "access.my.app.roles"}, `"access":{"my":{},"my.app":{"roles":["a"]}}`, `"s" ["a"] [] "" ""`},
		{paths{Groups: "a.b"}, `"a":"text","A":{"b":"x"},"groups":["x"]`, `"s" [] [] "" ""`},
		{paths{Groups: "a.b"}, `"a":{"b":null}`, `"s" [] [] "" ""`},
		{paths{Groups: "a.b"}, `"a.b":"x","a":{"b":"y"}`, "two claims"},
		{paths{Groups: "a.b"}, `"a":{"b":"x","b":"y"}`, "duplicate"},
		{paths{}, `"sub":"again"`, "duplicate"},
		{paths{Subject: []string{"tid", "oid"}}, `"tid":"t/1","oid":"o"`, `"t%2F1/o" [] [] "" ""`},
		{paths{Subject: []string{"oid"}}, `"oid":"o/1"`, `"o/1" [] [] "" ""`},
		{paths{Subject: []string{"id"}}, `"id": 9007199254740993 `, `"9007199254740993" [] [] "" ""`},
		{paths{Subject: []string{"tid", "oid"}}, `"tid":"t"`, "no oid"},
		{paths{Subject: []string{"tid", "oid"}}, `"tid":"","oid":"o"`, "no tid"},
		{paths{Subject: []string{"id"}}, `"id":["a"]`, "must be a string"},
		{paths{Email: "upn", Client: "app.id"}, `"email":"x","upn":"u","azp":"x","app":{"id":"c"}`, `"s" [] [] "u" "c"`},
		{paths{}, `"cid":"c","email":["x"]`, `"s" [] [] "" "c"`},
		{paths{Scopes: []string{"scp", "roles"}}, `"scope":"x","scp":"a b","roles":["c"]`, `"s" [] ["a" "b" "c"] "" ""`},
		{paths{Scopes: []string{"permissions"}}, `"scope":"x"`, `"s" [] [] "" ""`},
	} {
		c, err := test.paths.Caller([]byte(`{"sub":"s",` + test.claims + `}`))
		got := fmt.Sprintf("%q %q %q %q %q", c.Subject, c.Groups, c.Scopes, c.Email, c.Client)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v of %s: got %s, want %s", test.paths, test.claims, got, test.want)
		}
	}
}

func TestAJoinedSubjectGivesItsPartsBack(t *testing.T) {
	paths := ClaimPaths{Subject: []string{"a", "b"}}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringMatching(`[/%2Fa é]{1,6}`), 2, 2).Draw(t, "parts")
		caller, err := paths.Caller(fmt.Appendf(nil, `{"a":%q,"b":%q}`, want[0], want[1]))
		if err != nil {
			t.Fatal(err)
		}
		subject := caller.Subject
		var got []string
		for part := range strings.SplitSeq(subject, "/") {
			plain, _ := url.PathUnescape(part)
			got = append(got, plain)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q reads as %q, want %q", subject, got, want)
		}
	})
}

func FuzzClaimPaths(f *testing.F) {
	f.Add("a.b", `{"a":{"b":"x"}}`)
	f.Add("https://acme.com/id", `{"https://acme.com/id":"x y"}`)
	f.Add("..", `{"":{"":{"":-1}},".":{}}`)
	f.Fuzz(func(t *testing.T, path, payload string) {
		paths := ClaimPaths{Subject: []string{path}, Email: path, Groups: path, Scopes: []string{path}}
		c, err := paths.Caller([]byte(payload))
		if err != nil {
			return
		}
		if c.Subject == "" || !json.Valid(c.Claims) || (path != "" && !slices.Equal(c.Groups, []string{c.Subject})) {
			t.Errorf("got %+v, want a subject, and the same text as the one group", c)
		}
	})
}

func TestAnAddressThatTheTokenCallsUnverifiedIsLeftOut(t *testing.T) {
	for _, c := range []struct{ path, claims, want string }{
		{"", `"email":"a@b"`, "a@b"},
		{"", `"email":"a@b","email_verified":true`, "a@b"},
		{"", `"email":"a@b","email_verified": false`, ""},
		{"email", `"email":"a@b","email_verified":"false"`, ""},
		{"upn", `"upn":"a@b","email":"A@b","email_verified":false`, ""},
		{"upn", `"upn":"a@b","email":"c@d","email_verified":false`, "a@b"},
	} {
		got, err := ClaimPaths{Email: c.path}.Caller([]byte(`{"sub":"s",` + c.claims + `}`))
		if err != nil || got.Email != c.want {
			t.Errorf("%+v: got %q, %v", c, got.Email, err)
		}
	}
}
