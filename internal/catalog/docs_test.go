package catalog_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/internal/catalog"
)

// base is what an example without `services` is laid over. Its settings are
// written in place, so that an example's {env: …} or {file: …} replaces them whole.
const base = `
auth: {issuers: [{url: https://login.example.com}]}
read: {url: https://mcp.example.com/read/mcp}
write:
  url: https://mcp.example.com/write/mcp
  redis: redis://localhost
  secret: unused
  audit: {store: "sqlite:audit.db", signing_key: unused}
services:
  base: {type: sqlite, credentials: {file: {dsn: base.db}}}
`

// loginBase is added to it for an example that has a `login` section.
const loginBase = `
login: {url: https://mcp.example.com/login, redis: "redis://login", secret: another}
`

var (
	yamlBlock  = regexp.MustCompile("(?ms)^ *```yaml\n(.*?)^ *```")
	catalogKey = regexp.MustCompile(`^(version|include|auth|read|write|limits|services|tests|login|x-.*)$`)
)

func TestDocumentedExamplesLoad(t *testing.T) {
	dir := t.TempDir()
	save(t, filepath.Join(dir, "services/stock.yaml"), readText(t, "testdata/parts/stock.yaml"))
	pages, _ := filepath.Glob("../../docs/*.md")
	nested, _ := filepath.Glob("../../docs/*/*.md")
	pages = append(pages, nested...)
	readme, _ := filepath.Glob("../../README.md")
	loaded := 0
	for _, page := range append(pages, readme...) {
		text := readText(t, page)
		for _, at := range yamlBlock.FindAllStringSubmatchIndex(text, -1) {
			place := fmt.Sprintf("%s:%d", filepath.Base(page), strings.Count(text[:at[2]], "\n"))
			isCatalog, err := loadExample(t, filepath.Join(dir, "postern.yaml"), text[at[2]:at[3]])
			if err != nil {
				t.Errorf("the example at %s:\n%v", place, err)
			}
			if isCatalog {
				loaded++
			}
		}
	}
	if loaded == 0 {
		t.Error("no example was found")
	}
}

func loadExample(t *testing.T, file, example string) (isCatalog bool, err error) {
	var document any
	if err := yaml.Unmarshal([]byte(example), &document); err != nil {
		return false, err
	}
	keys, _ := document.(map[string]any)
	foreign := slices.ContainsFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return !catalogKey.MatchString(key) })
	switch _, whole := keys["services"]; {
	case whole:
		_, err = catalog.Load(catalog.Source{File: save(t, file, example)})
	case keys["login"] != nil && !foreign:
		_, err = catalog.Load(catalog.Source{File: save(t, file, base+loginBase), Overrides: []byte(example)})
	case len(keys) > 0 && !foreign:
		_, err = catalog.Load(catalog.Source{File: save(t, file, base), Overrides: []byte(example)})
	default:
		return false, nil
	}
	return true, err
}
