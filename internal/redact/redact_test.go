package redact

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestRedactSeesThroughEscapes(t *testing.T) {
	quote := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted[1 : len(quoted)-1])
	}
	encoders := []func(string) string{
		strings.Clone, quote, url.QueryEscape, url.PathEscape,
		func(s string) string { return strings.ReplaceAll(quote(s), "/", `\/`) },
		func(s string) string { return quote(strings.ReplaceAll(quote(s), "/", `\/`)) },
		strings.NewReplacer("+", `\u002B`, "=", `\u003d`, "é", `\u00e9`, "😀", `\ud83d\ude00`).Replace,
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-c0-2+/=&<" é😀]{6,30}`).Draw(t, "secret")
		echo := rapid.SampledFrom(encoders).Draw(t, "encoder")(secret)
		if got, want := string(Secrets([]byte("("+echo+"|"+echo+")"), []string{secret})), "("+Mask+"|"+Mask+")"; got != want {
			t.Fatalf("%s became %s", echo, got)
		}
	})
}

func FuzzRedact(f *testing.F) {
	f.Add(`a\u00`, `se%25\\cret`, "%2")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		reply := []byte(before + secret + after)
		got := string(Secrets(reply, []string{secret}))
		if string(reply) != before+secret+after {
			t.Fatal("the reply was modified")
		}
		for rest := range strings.SplitSeq(got, Mask) {
			if len(secret) >= shortestSought && strings.Contains(rest, secret) {
				t.Fatalf("%q is still in %q", secret, got)
			}
		}
	})
}
