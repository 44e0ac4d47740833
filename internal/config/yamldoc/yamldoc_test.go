package yamldoc_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/value"
)

// read returns what use makes of the document, or else its problems.
func read(text string, use func(*yamldoc.Node) any) string {
	var problems yamldoc.Problems
	got := fmt.Sprint(use(yamldoc.Parse("f", []byte(text), &problems)))
	if len(problems) > 0 {
		return problems.Sorted().Error()
	}
	return got
}

func asJSON(n *yamldoc.Node) any { return string(value.JSON(n.Value())) }

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`[no, 2025-01-31, 12:30, "5", True, ~]`:                          `["no","2025-01-31","12:30","5",true,null]`,
		`[1_000, 0x1F, +1, .5, 12.50, 123456789012345678901234567890]`:   `[1000,31,1,0.5,12.50,123456789012345678901234567890]`,
		"a: &a {x: 1, y: 1}\nb: {<<: [{y: 2}, *a], x: 3}":                `{"a":{"x":1,"y":1},"b":{"x":3,"y":2}}`,
		"\uFEFF---\r\na: |\r\n  one\r\n  two\r\n---\r\n# nothing more\r": `{"a":"one\ntwo\n"}`,
	} {
		if got := read(text, asJSON); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func bomb(leaf string, levels int) string {
	text := "a0: &a0 " + leaf + "\n"
	for i := 1; i <= levels; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

func TestRefusals(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"# nothing", "f:1:1: the file is empty"},
		{"a: 1\n---\nb: 2", "f:2:1: a second document starts here; write one"},
		{"a:\n\tb: 1", "f:2:1: this is not valid YAML"},
		{"a: 1\nb: caf\xE9", "f:2:1: this line is not UTF-8"},
		{"\"a\\n\": 1\n\"a\\n\": 2", "f:2:1: `a\\n` is already set on line 1"},
		{"[a]: 1", "f:1:1: a key must be text"},
		{"a: !env B", "f:1:4: the YAML tag !env"},
		{"a: !!null {b: 1}", "f:1:4: the YAML tag !!null"},
		{"a: !!bool yes", "f:1:4: true or false is expected"},
		{"a: 010", "f:1:4: 010 may be octal"},
		{"a: .inf", "f:1:4: .inf is not a number"},
		{"<<: 1", "f:1:5: a mapping is expected"},
		{"a: &a [*a]", "f:1:8: this alias is inside its own anchor"},
		{strings.Repeat("[", 200) + strings.Repeat("]", 200), "f:1:102: this is nested more than 100 deep"},
		{bomb("x", 30), "f:8:5: with its aliases"},
		{bomb(strings.Repeat("x", 100_000), 5), "f:4:5: with its aliases"},
	} {
		if got := read(test.text, asJSON); !strings.HasPrefix(got, test.want) || strings.Contains(got, "\n") {
			t.Errorf("%.40q: got %.200s, want only %s", test.text, got, test.want)
		}
	}
}

func TestNoBreakSpaceIsNamed(t *testing.T) {
	if got := read("a:\u00A0\n  b: 1", asJSON); !strings.Contains(got, "line 1 has a no-break space") {
		t.Errorf("got %s", got)
	}
}

func TestUnits(t *testing.T) {
	size := func(n *yamldoc.Node) any { return n.Bytes(0, 1, 1<<20) }
	span := func(n *yamldoc.Node) any { return n.Duration(0, time.Second, 48*time.Hour) }
	for _, test := range []struct {
		text string
		use  func(*yamldoc.Node) any
		want string
	}{
		{"4_096", size, "4096"}, {"32 KiB", size, "32768"}, {"1MiB", size, "1048576"},
		{"2MiB", size, "f:1:1: this is not a size"}, {"32KB", size, "f:1:1: this is not a size"},
		{"90s", span, "1m30s"}, {"2d", span, "48h0m0s"},
		{"3d", span, "f:1:1: this is not a duration"}, {"10", span, "f:1:1: this is not a duration"},
	} {
		if got := read(test.text, test.use); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", test.text, got, test.want)
		}
	}
}

func TestAt(t *testing.T) {
	for text, want := range map[string]string{
		"é: é X":                   "f:1:6",
		"é: &a 'b X'":              "f:1:10",
		"é: |\n    b\n\n      é X": "f:4:9",
		"é: >\n  b\n  X":           "f:1:4",
	} {
		got := read(text, func(n *yamldoc.Node) any { return n.Get("é").At(strings.Index(n.Get("é").Text(), "X")).Place() })
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestPatch(t *testing.T) {
	got := read("[{a: {b: 1, c: 2}, d: [1], e: 1}, {a: {b: ~, f: 3}, d: [2], e: {g: 4, h: ~}}]", func(n *yamldoc.Node) any {
		return []any{asJSON(n.Items()[0].Patch(n.Items()[1])), asJSON(n.Items()[0])}
	})
	if want := `[{"a":{"c":2,"f":3},"d":[2],"e":{"g":4}} {"a":{"b":1,"c":2},"d":[1],"e":1}]`; got != want {
		t.Errorf("got the patched and the original as %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &a {b: [1, .5, 0x1F]}\nc: {<<: *a, d: !!str 5}\ne: |\n  text\n")
	f.Fuzz(func(t *testing.T, text string) {
		var problems yamldoc.Problems
		n := yamldoc.Parse("f", []byte(text), &problems)
		if got := value.JSON(n.Value()); len(problems) == 0 && (n == nil || !json.Valid(got)) {
			t.Errorf("got %s and no problem", got)
		}
	})
}

func FuzzLenientAgreesOnASoundDocument(f *testing.F) {
	f.Add("a: &a {b: [1, .5, 0x1F]}\nc: {<<: *a, d: !!str 5}\n")
	f.Add("a: 007\na: !custom .inf\n")
	f.Fuzz(func(t *testing.T, text string) {
		var strict, lenient yamldoc.Problems
		want := value.JSON(yamldoc.Parse("f", []byte(text), &strict).Value())
		got := value.JSON(yamldoc.ParseLenient("f", []byte(text), &lenient, func(string, int) {}).LenientValue())
		if !json.Valid(got) || (len(strict) == 0 && (len(lenient) > 0 || string(got) != string(want))) {
			t.Errorf("got %s and %v, want %s", got, lenient, want)
		}
	})
}
