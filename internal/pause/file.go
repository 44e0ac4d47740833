package pause

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

const maxFileBytes = 256 << 10

func readFile(path string) ([]byte, error) {
	if catalog.IsStream(path) {
		return nil, fmt.Errorf("%s cannot be read twice; keep the pauses in a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; to pause nothing, create it with the line `pauses: []`", err)
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileBytes+1))
}

// Parse wants `pauses: []` where there are none, so that a file which was cut short lifts no pause.
func Parse(name string, content []byte) (selectors []Selector, _ error) {
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over 256 KiB; pause a client or a service in place of many callers or tools", name)
	}
	var problems yamldoc.Problems
	var list *yamldoc.Node
	if root := yamldoc.Parse(name, content, &problems); root.IsMapping() {
		list = root.Only("pauses").Get("pauses")
	}
	for _, item := range list.Items() {
		selectors = append(selectors, parseItem(item))
	}
	switch {
	case len(problems) > 0:
		return nil, problems.Sorted()
	case !list.IsList():
		return nil, fmt.Errorf("%s has no list under `pauses`; to pause nothing, write `pauses: []`", name)
	}
	return selectors, nil
}

func parseItem(item *yamldoc.Node) (s Selector) {
	var picks []yamldoc.Entry
	if item.IsMapping() {
		picks = slices.DeleteFunc(slices.Clone(item.Only("caller", "client", "tool", "service", "all", "caller_digest", "reason").Entries()),
			func(e yamldoc.Entry) bool { return e.Name == "reason" })
	}
	if len(picks) != 1 {
		item.Errorf("a pause has exactly one of `caller`, `client`, `tool`, `service` and `all`; start each pause with a dash")
		return s
	}
	pick := picks[0]
	if s.Kind = Kind(pick.Name); s.Kind == All {
		if !pick.Value.Bool(false) {
			pick.Key.Errorf("write `all: true`, or remove this pause")
		}
	} else if s.Name = pick.Value.Text(); s.Check() != nil {
		pick.Key.Errorf("%v", s.Check())
	}
	return s
}

// Format makes the file that Parse reads. The selectors must pass Check.
func Format(selectors []Selector) []byte {
	if len(selectors) == 0 {
		return []byte("pauses: []\n")
	}
	file := []byte("pauses:\n")
	for _, s := range selectors {
		name := []byte("true")
		if s.Kind != All {
			name, _ = jsontext.AppendQuote(nil, s.Name) // It is UTF-8.
		}
		file = fmt.Appendf(file, "  - %s: %s\n", s.Kind, name)
	}
	return file
}

// Save replaces the file by a rename, so that no server sees half of it.
func Save(path string, selectors []Selector) error {
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, Format(selectors), 0o644); err != nil { //nolint:gosec // The read server runs as another user.
		return err
	}
	return os.Rename(draft, path)
}
