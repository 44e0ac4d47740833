package shape

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/args"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

func numberedHeadings() (text string) {
	for n := range 60 {
		text += fmt.Sprintf("## Part %d\n", n)
	}
	return text
}

// Models hold cursors like these through an upgrade, so the file never changes.
func TestVersion1CursorsStillOpen(t *testing.T) {
	var stored struct{ List, Text, Document string }
	content, err := os.ReadFile("testdata/v1/cursors.json")
	if err := errors.Join(err, json.Unmarshal(content, &stored)); err != nil {
		t.Fatal(err)
	}

	list := &catalog.Tool{Tool: tool.Tool{Name: "shop_list_orders"}, Returns: catalog.Returns{Limit: args.Paging{Default: 20, Max: 100}}}
	page, err := PageOf(list, tool.Call{Cursor: stored.List}, value.Object{{Name: "least", Value: value.Number("12.50")}})
	if want := (position{offset: 342, number: 18, size: 20, skip: 2, token: "next"}); page.position != want {
		t.Errorf("a list: got %+v and %v, want %+v", page.position, err, want)
	}
	for _, c := range []struct {
		kind         catalog.Kind
		cursor, want string
	}{{catalog.Text, stored.Text, `"text":"## Part 3\n`}, {catalog.Document, stored.Document, `"sections":[{"id":"part-16"`}} {
		got, err := reader{t, c.kind, numberedHeadings(), 512}.call(tool.Call{Cursor: c.cursor})
		if !strings.Contains(string(value.ForModel(got)), c.want) {
			t.Errorf("a %s: got %s and %v, want %s", c.kind, value.ForModel(got), err, c.want)
		}
	}
}
