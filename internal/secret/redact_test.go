package secret

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postern-mcp/postern/internal/value"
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
		if got, want := string(New(secret).Redact([]byte("("+echo+"|"+echo+")"))), "("+Mask+"|"+Mask+")"; got != want {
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
		if got := Excerpt("("+echo+")", 1000, []value.Value{value.String(secret)}, "#"); got != "(#)" {
			t.Fatalf("%s became %s", echo, got)
		}
		if got := Excerpt("("+echo+")", 1+rapid.IntRange(1, len(echo)).Draw(t, "size"), []value.Value{value.String(secret)}, "#"); got != "(#…" {
			t.Fatalf("cut short, %s became %s", echo, got)
		}
	})
}

func TestExcerpt(t *testing.T) {
	long := "0123456789abcdefghij"
	secrets := []value.Value{
		value.String(`o'k "x"/é`), value.String(long), value.String("ijklm"), value.String(""),
		value.List{value.Object{{Name: "card", Value: value.Int(4242)}}},
	}
	for text, want := range map[string]string{
		`got o'k "x"/é.`:                      `got [masked].`,
		`got o'k \"x\"/é.`:                    `got [masked].`,
		`got 'o''k "x"/é'`:                    `got '[masked]'`,
		`GET /?q=o%27k+%22x%22%2F%C3%A9`:      `GET /?q=[masked]`,
		`Key (card)=(4242)`:                   `Key ([masked])=([masked])`,
		`row (` + long[:15] + `...)`:          `row ([masked]...)`,
		`overlap ` + long + `klm!`:            `overlap [masked]!`,
		strings.Repeat("-", 38) + long:        strings.Repeat("-", 37) + "…",
		long + strings.Repeat("-", 15) + long: "[masked]" + strings.Repeat("-", 15) + "[masked]…",
	} {
		if got := value.Shorten(Excerpt(text, 40, secrets, "[masked]"), 40); got != want {
			t.Errorf("Excerpt(%s) = %s, want %s", text, got, want)
		}
	}
}

func TestCredentials(t *testing.T) {
	m := New("false", "abcdef-1", "abcdef-1-longer", "1-longer-still", " padded \nsecond-line", "bad\xffbyte", `a\\b%2F c`)
	for text, want := range map[string]string{
		"false abcdef-":             "false abcdef-",
		"abcdef-1-long":             Mask + "-long",
		"abcdef-1-longer-still!":    Mask + "!",
		"abcdef-1abcdef-1":          Mask + Mask,
		"(second-line) (padded)":    "(" + Mask + ") (" + Mask + ")",
		`"bad\ufffdbyte"`:           `"` + Mask + `"`,
		`a\\b%2F+c a\\\\b%252F%20c`: Mask + " " + Mask,
	} {
		if got := m.RedactString(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func TestSensitiveValues(t *testing.T) {
	long := value.String(strings.Repeat("é-", 400))
	sensitive := []value.Value{value.String("a b/c"), value.String("42"), value.Object{{Name: "pin", Value: value.Int(1234)}}, long}
	mask := func(v value.Value) string { return "<" + strconv.Itoa(len(value.Text(v))) + ">" }
	for given, want := range map[value.Value]string{
		value.Int(42):                            "<2>",
		value.String(`was "a b/…", not a b/`):    `was "<5>…", not a b/`,
		value.String("512340"):                   "512340",
		value.String("12345 pin1234 pin%201234"): "12345 pin<4> pin%20<4>",
		value.String("room 42"):                  "room 42",
		value.String("pin 1234, and a b/c"):      "pin <4>, and <5>",
		value.String("/?q=a+b%2Fc"):              "/?q=<5>",
		value.String("No " + value.Quote(long)):  "No <1200>",
		"No " + long[:600] + ".":                 "No <1200>.",
	} {
		got := Redact(value.Object{{Name: "a b/c", Value: value.List{given}}}, sensitive, mask)
		if !value.Equal(got, value.Object{{Name: "<5>", Value: value.List{value.String(want)}}}) {
			t.Errorf("%s became %s, want %s", given, value.JSON(got), want)
		}
	}
}

func BenchmarkAReplyWithNoSecret(b *testing.B) {
	reply := []byte(strings.Repeat(`{"id":1042,"customer":"Berta Keyes","note":"Asked for a refund.\nSee https://example.com/t/7?a=1%202"},`, 40))
	token := "eyJhbGciOiJSUzI1NiJ9." + strings.Repeat("x7", 300)
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		New("Bearer sk_live_0123456789", token, "sk_live_0123456789").Redact(reply)
	}
}

// A caller chooses its sensitive arguments, so none of these may take quadratic time.
func BenchmarkAwkwardSensitiveValues(b *testing.B) {
	many := make(value.List, 50_000)
	for i := range many {
		many[i] = value.String("card-" + strconv.Itoa(i))
	}
	repeated := func(text string) value.String { return value.String(strings.Repeat(text, 400_000)) }
	for name, c := range map[string]struct{ text, sensitive value.Value }{
		"many":        {many, many},
		"repetitive":  {repeated("a"), repeated("a") + "b"},
		"near misses": {repeated("a"), repeated("a")[:prefixInRecord-1] + "b"},
		"backslashes": {repeated(`\`), repeated(`\`)},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Redact(c.text, []value.Value{c.sensitive}, func(value.Value) string { return "#" })
			}
		})
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(`a\u00`, `se%25\\cret`, "%2")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		reply := []byte(before + secret + after)
		got := string(New(secret).Redact(reply))
		if string(reply) != before+secret+after {
			t.Fatal("the reply was modified")
		}
		for rest := range strings.SplitSeq(got, Mask) {
			if len(secret) >= ShortestCredential && strings.Contains(rest, secret) {
				t.Fatalf("%q is still in %q", secret, got)
			}
		}
	})
}
