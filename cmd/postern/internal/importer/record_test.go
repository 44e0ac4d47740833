package importer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/value"
)

// An author may edit or damage `imported`. No part then passes for unchanged, unless its digest is there.
func FuzzRecord(f *testing.F) {
	tool := Tool{Entry: Entry{Key: "a"}, draft: &Draft{Does: "Test.", Keys: value.Texts("sql", "SELECT 1")}}
	for _, seed := range []string{string(tool.Record()), string(tool.Record()) + "/gone.x", "a//./does.", "seen.abc", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		changed := Record(text).Changed(tool)
		for _, part := range tool.Parts() {
			if !strings.Contains(text, part.mark()) && !slices.ContainsFunc(changed, func(p Part) bool { return p.Name == part.Name }) {
				t.Errorf("by %q, %s has not changed", text, part.Name)
			}
		}
		if len(Seen(text).Unseen([]Entry{tool.Entry})) == 0 && !strings.Contains(text, digest(value.String(tool.Key), nameDigits)) {
			t.Errorf("by %q, the tool was seen", text)
		}
	})
}

func TestReferencesAreFoundAmongManySchemas(t *testing.T) {
	var few, many value.Object
	for i := range 100 {
		few, many = append(few, value.Field{Name: fmt.Sprint("s", i), Value: value.Int(-i)}), append(many, value.Field{Name: fmt.Sprint("s", i), Value: value.Int(i)})
	}
	resolve := Within(value.Object{{Name: "a", Value: many}, {Name: "b", Value: few[:50]}})
	for ref, want := range map[string]value.Value{"#/a/s7": value.Int(7), "#/b/s7": value.Int(-7), "#/a/s99": value.Int(99), "#/b/s99": nil} {
		if got, err := resolve(ref); got != want || (err == nil) != (want != nil) {
			t.Errorf("%s: got %v and %v, want %v", ref, got, err, want)
		}
	}
}
