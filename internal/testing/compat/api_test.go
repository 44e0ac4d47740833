// Package compat holds the exported Go API to what docs/compatibility.md promises.
package compat

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

const listing = "testdata/api.txt"

var update = flag.Bool("update", false, "add new exported names to "+listing)

func TestTheExportedAPIOnlyGrows(t *testing.T) {
	content, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	exported := exportedAPI(t, "../../..")

	for _, line := range without(promised, exported) {
		t.Errorf("removed or changed: %s\nPrograms written against a release keep working with every later one. "+
			"Put it back, and give what is new another name.", line)
	}
	added := without(exported, promised)
	if *update {
		all := slices.Sorted(slices.Values(slices.Concat(promised, added)))
		if err := os.WriteFile(listing, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range added {
		t.Errorf("new: %s\nOnce released it is a promise for ever. Unexport it, or run: go test ./internal/testing/compat -update", line)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
