package value_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
)

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.Parse([]byte(text), value.DefaultLimits())
	if err != nil {
		t.Fatalf("Parse(%s): %v", text, err)
	}
	return v
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct {
		text, want string
		overLimit  bool
	}{
		{``, "the JSON is malformed", false},
		{`{"secret`, "the JSON is malformed", false},
		{`[1,]`, "the JSON is malformed", false},
		{`"` + "\xff" + `"`, "the JSON is malformed", false},
		{`"\ud800"`, "the JSON is malformed", false},
		{`1 2`, "the JSON has more after its end", false},
		{`{"a":{"b":1,"\u0062":2}}`, "a.b is given twice", false},
		{`{"n":1e309}`, "n has a number with an exponent beyond 308", true},
		{`[0,1e-9999999]`, "1 has a number with an exponent beyond 308", true},
		{`1e99999999999999999999`, "the JSON has a number with an exponent beyond 308", true},
		{strings.Repeat("1", 65), "the JSON has a number of more than 64 characters", true},
		{nested(65), "0.0.0.0 is nested more than 64 deep", true},
		{nested(500_000), "0.0.0.0 is nested more than 64 deep", true},
	} {
		_, err := value.Parse([]byte(c.text), value.DefaultLimits())
		got, ok := errors.AsType[*value.ParseError](err)
		if !ok || got.Error() != c.want || got.OverLimit != c.overLimit {
			t.Errorf("Parse(%.30s) = %#v, want %q with OverLimit %t", c.text, err, c.want, c.overLimit)
		}
	}
}

func TestParseAcceptsTheLimitsThemselves(t *testing.T) {
	for _, text := range []string{nested(64), strings.Repeat("1", 64), "1e308", "-1E-308"} {
		if got := string(value.JSON(parse(t, text))); got != text {
			t.Errorf("got %s, want %s", got, text)
		}
	}
}

func TestForModel(t *testing.T) {
	for text, want := range map[string]string{
		`9007199254740992`:             `9007199254740992`,
		`9007199254740993`:             `"9007199254740993"`,
		`-9223372036854775807`:         `"-9223372036854775807"`,
		`1234567890123456800`:          `"1234567890123456800"`,
		`0.1`:                          `0.1`,
		`12.5000000000000000`:          `12.5000000000000000`,
		`0.12345678901234567890`:       `"0.12345678901234567890"`,
		`9e308`:                        `"9e308"`,
		`{"a":null,"b":[null],"c":""}`: `{"b":[null],"c":""}`,
	} {
		if got := string(value.ForModel(parse(t, text))); got != want {
			t.Errorf("ForModel(%s) = %s, want %s", text, got, want)
		}
	}
	odd := value.List{value.Bytes("abc"), make(value.Bytes, 33), value.Float(math.NaN()), value.Float(math.Inf(-1)), value.String("a\xff")}
	if got, want := string(value.ForModel(odd)), "[\"\\\\x616263\",{\"binary_bytes\":33},\"NaN\",\"-Infinity\",\"a\uFFFD\"]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// Stored fingerprints depend on these bytes.
func TestCanonical(t *testing.T) {
	got := string(value.Canonical(parse(t, `{"b":[1.50,-0.0,1e3,12E-4,9007199254740993],"a":null,"\u00e9":"\/<\u001f\n"}`)))
	if want := `{"a":null,"b":[1.5,0,1000,0.0012,9007199254740993],"é":"/<\u001f\n"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCanonicalAgainstRFC8785(t *testing.T) {
	folder := testbed.PublicData(t, "rfc8785")
	pair := func(name string) (input value.Value, output string) {
		var texts [2]string
		for i, side := range []string{"input", "output"} {
			text, err := os.ReadFile(filepath.Join(folder, side, name+".json"))
			if err != nil {
				t.Fatal(err)
			}
			texts[i] = string(text)
		}
		return parse(t, texts[0]), texts[1]
	}
	for _, name := range []string{"arrays", "french", "structures", "unicode"} {
		if input, want := pair(name); string(value.Canonical(input)) != want {
			t.Errorf("%s: got %s, want %s", name, value.Canonical(input), want)
		}
	}
	// The RFC sorts names by UTF-16 units and Canonical by code points, so only the order differs.
	if input, output := pair("weird"); !value.Equal(input, parse(t, output)) {
		t.Errorf("weird: got %s, want the members of %s", value.Canonical(input), output)
	}
	// The RFC rounds numbers to doubles, which Canonical must not.
	input, output := pair("values")
	got, want := input.(value.Object), parse(t, output).(value.Object)
	if value.Equal(got, want) || !value.Equal(got.Without("numbers"), want.Without("numbers")) {
		t.Errorf("values: got %s, want it to differ from %s in its numbers alone", value.Canonical(got), output)
	}
}

func TestParseReplyReadsWhatOrdinaryParsersRead(t *testing.T) {
	wide := func(first string) string {
		text := `{"a":` + first
		for i := range 100 {
			text += fmt.Sprintf(`,"n%d":%d`, i, i)
		}
		return text
	}
	uint256, endless := strings.Repeat("9", 78), strings.Repeat("9", 1<<20)
	for text, want := range map[string]string{
		`"cut \ud83d"`:                         "\"cut \uFFFD\"",
		"{\"\xf0\x9f\":\"\xff\"}":              "{\"\uFFFD\uFFFD\":\"\uFFFD\"}",
		`{"a":1,"b":{"c":1,"c":2},"\u0061":3}`: `{"a":3,"b":{"c":2}}`,
		wide("1") + `,"a":2}`:                  wide("2") + `}`,
		`[4.9E-324,` + uint256 + `]`:           `[4.9E-324,` + uint256 + `]`,
		// As text, these cost no arithmetic.
		`[1e-9999999,1e99999999999999999999,1e401]`: `["1e-9999999","1e99999999999999999999","1e401"]`,
		endless: `"` + endless + `"`,
	} {
		got, err := value.ParseReply([]byte(text), value.DefaultLimits())
		if err != nil || string(value.JSON(got)) != want {
			t.Errorf("%.60q became %.60s, %v; want %.60s", text, value.JSON(got), err, want)
		}
		if _, err := value.Parse([]byte(text), value.DefaultLimits()); err == nil {
			t.Errorf("%.60q passed as a caller's", text)
		}
	}
	for _, text := range []string{``, `[1,]`, `1 2`, `NaN`, nested(65)} {
		if _, err := value.ParseReply([]byte(text), value.DefaultLimits()); err == nil {
			t.Errorf("%s was read", text)
		}
	}
}

// A secret that was sent as \x… may come back from a binary column.
func TestABinaryIDIsRewrittenAsItIsShown(t *testing.T) {
	got := value.Rewrite(value.List{value.Bytes{1}, value.Bytes{2}}, strings.NewReplacer(`\x01`, "masked").Replace)
	if want := `["masked","\\x02"]`; string(value.ForModel(got)) != want {
		t.Errorf("got %s, want %s", value.ForModel(got), want)
	}
}
