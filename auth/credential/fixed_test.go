package credential

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	redact "github.com/postern-mcp/postern/internal/secret"
	"github.com/postern-mcp/postern/tool"
)

func fixed(text string) Source { return func() (string, error) { return text, nil } }

func mustNew(t *testing.T, opts Options) *Credential {
	t.Helper()
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func signedIn(token string, life time.Duration) tool.Caller {
	return tool.Caller{Token: tool.NewToken(token, time.Now().Add(life))}
}

func TestFixedSecrets(t *testing.T) {
	const secret = "s3cret-value"
	tests := []struct {
		opts Options
		want string
	}{
		{Options{}, "map[]"},
		{Options{Bearer: fixed(secret)}, "map[Authorization:[Bearer s3cret-value]]"},
		{Options{Header: &Header{"x-api-key", fixed("Token " + secret)}}, "map[X-Api-Key:[Token s3cret-value]]"},
		{Options{Basic: &Basic{fixed("ann"), fixed(secret)}}, "map[Authorization:[Basic YW5uOnMzY3JldC12YWx1ZQ==]]"},
		{Options{Basic: &Basic{User: fixed(secret)}}, "map[Authorization:[Basic czNjcmV0LXZhbHVlOg==]]"},
	}
	for _, test := range tests {
		c, header := mustNew(t, test.opts), http.Header{}
		p, err := c.Present(t.Context(), signedIn("callers-token", time.Hour), header)
		if got := fmt.Sprint(header); err != nil || got != test.want {
			t.Errorf("got %s and %v, want %s", got, err, test.want)
		}
		p.Refused()
		echo := "callers-token"
		for _, values := range header {
			echo += " " + values[0] + " " + secret
		}
		if got := string(p.Redact([]byte(echo))); strings.Trim(strings.ReplaceAll(got, redact.Mask, ""), " ") != "" {
			t.Errorf("the echo %q became %q", echo, got)
		}
		for _, verb := range []string{"%+v", "%#v", "%s"} {
			if got := fmt.Sprintf(verb, []any{test.opts, c, *c, p}); strings.Contains(got, secret) || strings.Contains(got, "callers-token") {
				t.Errorf("%s shows a secret: %s", verb, got)
			}
		}
	}
}

func TestBadSettingsAreNamedAndNotQuoted(t *testing.T) {
	client := func(address string) *OAuthClient {
		return &OAuthClient{TokenURL: fixed(address), ID: fixed("id"), Secret: fixed("s3cret")}
	}
	for want, opts := range map[string]Options{
		"bearer has a line break at byte 7":    {Bearer: fixed("s3cret\nX-Admin: 1")},
		"bearer has a character at byte 1":     {Bearer: fixed("“s3cret”")},
		"bearer is empty":                      {Bearer: fixed("")},
		"bearer: unset":                        {Bearer: func() (string, error) { return "", errors.New("unset") }},
		"header.value has a character":         {Header: &Header{"X-Key", fixed("s3cret\x00")}},
		"header.value is missing":              {Header: &Header{Name: "X-Key"}},
		"header.name is not":                   {Header: &Header{"X-Key: s3cret", fixed("a")}},
		"belongs to HTTP":                      {Header: &Header{"host", fixed("s3cret")}},
		"basic.user holds a colon":             {Basic: &Basic{User: fixed("ann:s3cret")}},
		"basic.password has a line break":      {Basic: &Basic{fixed("ann"), fixed("s3cret\r")}},
		"keep one":                             {Bearer: fixed("s3cret"), Basic: &Basic{User: fixed("ann")}},
		"use https":                            {ClientCredentials: client("http://login.invalid/token?k=s3cret")},
		"token_url holds a user":               {ClientCredentials: client("https://a:s3cret@login.invalid")},
		"client_credentials.token_url is not":  {ClientCredentials: client("s3cret")},
		"token_exchange.secret is missing":     {TokenExchange: &OAuthClient{}},
		"tls: key is missing":                  {TLS: TLS{Cert: fixed("s3cret")}},
		"tls: cert and key are not a PEM cert": {TLS: TLS{Cert: fixed("s3cret"), Key: fixed("s3cret")}},
		"tls: ca holds no PEM":                 {TLS: TLS{CA: fixed("s3cret")}},
	} {
		if _, err := New(opts); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func TestAFixedSecretRotates(t *testing.T) {
	secret := "first"
	c := mustNew(t, Options{Bearer: func() (string, error) { return secret, nil }})
	for _, step := range [][2]string{{"second", "second"}, {"bro\nken", "unavailable/no"}, {"third", "third"}} {
		secret = step[0]
		if got := present(t.Context(), c, tool.Caller{}); got != step[1] {
			t.Errorf("got %q, want %q", got, step[1])
		}
	}
}
