// Package manual keeps the generated parts of the manual's pages equal to their sources.
package manual

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var block = regexp.MustCompile(`(?s)(<!-- generated: (.*?) -->\n).*?(<!-- end -->)`)

// Check fails unless each block of the page, from `<!-- generated: NAME -->` to
// `<!-- end -->`, holds generate(NAME). With update it rewrites the page instead.
func Check(t testing.TB, page string, update bool, generate func(name string) string) {
	t.Helper()
	source, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	text := strings.ReplaceAll(string(source), "\r\n", "\n")
	if !block.MatchString(text) {
		t.Fatalf("%s has no generated block", page)
	}
	renewed := block.ReplaceAllStringFunc(text, func(old string) string {
		parts := block.FindStringSubmatch(old)
		fresh := parts[1] + "\n" + strings.Trim(generate(parts[2]), "\n") + "\n\n" + parts[3]
		if fresh != old && !update {
			t.Errorf("%s: %q is out of date; run this test with -update", page, parts[2])
		}
		return fresh
	})
	if update {
		if err := os.WriteFile(page, []byte(renewed), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// Cell writes plain text so that a cell of a Markdown table shows it as it is.
func Cell(text string) string {
	return strings.NewReplacer(`|`, `\|`, `<`, `\<`, `*`, `\*`, `$`, `\$`).Replace(text)
}
