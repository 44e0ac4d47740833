package secret

import (
	"encoding/json"
	"net/url"
	"strconv"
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

func TestAnExcerptShowsNoSecretThatIsQuotedOrCut(t *testing.T) {
	inside := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	encoders := []func(string) string{
		strings.Clone, url.QueryEscape, url.PathEscape, strings.NewReplacer("'", "''").Replace,
		func(s string) string { return inside(strconv.Quote(s)) },
		func(s string) string { return inside(strconv.QuoteToASCII(s)) },
		func(s string) string { quoted, _ := json.Marshal(s); return inside(string(quoted)) },
	}
	pieces := rapid.SampledFrom([]string{"a", "n", "%25", "%", `\`, `"`, "'", " ", "+", "<", "\n", "\x01", "é", "😀", "\U000e0001"})
	rapid.Check(t, func(t *rapid.T) {
		// It ends in a letter, so that there is one way to say where it ends.
		secret := strings.Join(rapid.SliceOfN(pieces, 0, 20).Draw(t, "secret"), "") + "z"
		echo := rapid.SampledFrom(encoders).Draw(t, "encoder")(secret)
		if got := Excerpt("("+echo+")", 1000, []string{secret}, "#"); got != "(#)" {
			t.Fatalf("%s became %s", echo, got)
		}
		if got := Excerpt("("+echo+")", 1+rapid.IntRange(1, len(echo)).Draw(t, "size"), []string{secret}, "#"); got != "(#…" {
			t.Fatalf("cut short, %s became %s", echo, got)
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
			if len(secret) >= ShortestSought && strings.Contains(rest, secret) {
				t.Fatalf("%q is still in %q", secret, got)
			}
		}
	})
}
