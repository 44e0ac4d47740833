package oidc

import (
	"maps"
	"strings"
	"testing"
)

func TestBearerChallenge(t *testing.T) {
	for header, want := range map[string]map[string]string{
		`Basic realm="Bearer x=y"`: nil,
		`bearer`:                   {},
		`Basic realm="a", Bearer Scope = b,x="c, \"d\"", DPoP algs="ES256"`: {"scope": "b", "x": `c, "d"`},
	} {
		if got := BearerChallenge([]string{header}); !maps.Equal(got, want) || (got == nil) != (want == nil) {
			t.Errorf("%s: got %q, want %q", header, got, want)
		}
	}
}

func FuzzBearerChallenge(f *testing.F) {
	f.Add(`https://example.com/a, b="c"\`)
	f.Fuzz(func(t *testing.T, text string) {
		BearerChallenge([]string{text})
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		if got := BearerChallenge([]string{"Basic", `Bearer a="` + quoted + `", b=1`}); got["a"] != text || got["b"] != "1" {
			t.Errorf("%q came back as %q", text, got)
		}
	})
}
