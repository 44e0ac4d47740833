package deploy

import (
	"os"
	"slices"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/textfile"
)

// Whatever the layout, the author's other keys say what they said, and the values carry that text.
func FuzzTheAuthorsFileKeepsItsMeaning(f *testing.F) {
	for _, seed := range []string{
		"# a\nlimits: {tools: 5}\nservices:\n  a: |+\n    b\n\nauth:\n  c: d\n...\n",
		"---\n  include: [a]\n  services: {a: 007, b: 'no', c: ~, d: \"\\t x \\n\"}",
		`{"limits": {}, "services": {"a": 1.10, "<<": "b"}}`,
		"write: &w {a: b}\nservices: {<<: *w, c: 2026-01-01}\n",
		"x-a: &a {auth: b}\n<<: *a\nservices: >\n  a\n   b\n",
		"\n\n  # indented\ninclude: [a]\n",
		"{limits, services}",
		"services: a \t\n\t\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		var problems yamldoc.Problems
		source = textfile.Decode([]byte(source))
		root := yamldoc.Parse("", []byte(source), &problems)
		if len(problems) > 0 || !root.IsMapping() {
			return
		}
		kept := includable(source)
		want := root.Without(func(e yamldoc.Entry) bool { return e.Name == "include" || slices.Contains(rootKeys, e.Name) })
		if !same(yamldoc.Parse("", []byte(kept), &problems), want) {
			t.Errorf("%q became %q", source, kept)
		}
		values, err := (&plan{files: map[string]string{"a": kept}}).values()
		var got struct {
			Catalog struct{ Files map[string]string }
		}
		if err != nil || yaml.Unmarshal([]byte(values), &got) != nil || got.Catalog.Files["a"] != kept {
			t.Errorf("the values hold %q as %q (%v):\n%s", kept, got.Catalog.Files["a"], err, values)
		}
	})
}

// Whatever an operator has made of a Secret's file, a later run refuses it or keeps each value.
func FuzzASecretKeepsItsValues(f *testing.F) {
	for _, seed := range []string{"{A: 'b: c', REDIS_URL: 007}", "\n  # mine\n  A: |\n    b\n  REDIS_URL:", "&a {A: &b c, D: *b}", "{<<: {REDIS_URL: a}}", "[]", "{A: {b}}", "{A: &a REDIS_URL, *a : b}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		p := &plan{Options: Options{Dir: t.TempDir(), Release: "p"}, needs: []*need{{servers: []string{write}, key: redisURL}}}
		file, before := p.path(secretsDir+"/write.yaml"), "metadata: {name: p-write}\nstringData: "+data
		if err := writeTree(p.Dir, map[string]string{secretsDir + "/write.yaml": before}); err != nil {
			t.Fatal(err)
		}
		if _, err := p.writeSecret(write); err != nil {
			return
		}
		after, _ := os.ReadFile(file)
		var problems yamldoc.Problems
		got := yamldoc.Parse("", after, &problems).Get("stringData")
		if len(problems) > 0 {
			t.Errorf("%q became %q: %s", before, after, problems[0].Message)
		}
		for _, was := range yamldoc.Parse("", []byte(before), &problems).Get("stringData").Entries() {
			if !same(was.Value, got.Get(was.Name)) {
				t.Errorf("%q became %q", before, after)
			}
		}
	})
}
