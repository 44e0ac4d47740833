package docs_test

import (
	"maps"
	"os"
	"regexp"
	"testing"

	"github.com/postern-mcp/postern/tool"
)

func TestTheErrorsPageHasEachCodeWithItsRetry(t *testing.T) {
	t.Parallel()
	want, got := map[string]string{}, map[string]string{}
	for _, found := range matches(t, "../tool/error.go", `\bCode = "(\w+)"`) {
		want[found[1]] = string(tool.Code(found[1]).Retry())
	}
	for _, found := range matches(t, "reference/errors.md", "(?m)^\\| `(\\w+)` \\| `(\\w+)` \\|") {
		got[found[1]] = found[2]
	}
	if len(want) == 0 || !maps.Equal(got, want) {
		t.Errorf("the page has\n%v\nand package tool has\n%v", got, want)
	}
}

func matches(t *testing.T, file, pattern string) [][]string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1)
}
