package github_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/postern-mcp/postern/auth/login"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/testing/testbed/rig"
	"github.com/postern-mcp/postern/readserver"
	"github.com/postern-mcp/postern/writeserver"
)

// The stand-in lists the published definitions. Its one reply is made up.
const reply = `{"structuredContent":{"number":7,"issues":[{"number":7}],"totalCount":2,"pageInfo":{"hasNextPage":true,"endCursor":"c"}}}`

func TestEachToolSendsWhatThePublishedDefinitionsAccept(t *testing.T) {
	definitions := testbed.PublicData(t, "mcp-tools/github")
	github := upstreamtest.Start(t, upstreamtest.Sessions)
	github.On("tools/list", upstreamtest.Answer(toolList(t, definitions)))
	github.On("tools/call", upstreamtest.Answer(reply))
	reads, writes, r := start(t, github.URL)
	reader := r.Client(t, reads, login.Grant{Subject: "user", Audience: rig.ReadURL, Scopes: []string{"github:read"}})
	writer := r.Client(t, writes, login.Grant{Subject: "user", Audience: rig.WriteURL, Scopes: []string{"github:open_issue", "github:comment_on_issue"}})

	cursor := reader.Call(t.Context(), "github_find_open_issues", `{"labels":["bug"]}`).Want(t, "items.0.number", "7").Get("next_cursor")
	reader.Call(t.Context(), "github_find_open_issues", fmt.Sprintf(`{"labels":["bug"],"cursor":%q}`, cursor)).Want(t, "error", "")
	reader.Call(t.Context(), "github_get_issue", `{"number":7}`).Want(t, "number", "7")
	reader.Call(t.Context(), "github_get_diff", `{"number":8}`).Want(t, "error", "")
	writer.Call(t.Context(), "github_open_issue", `{"title":"It breaks","body":"Often."}`).Want(t, "status", "succeeded")
	writer.Call(t.Context(), "github_comment_on_issue", `{"number":7,"text":"Fixed."}`).Want(t, "status", "succeeded")

	calls := github.Received("tools/call")
	if len(calls) != 6 {
		t.Fatalf("got %d calls, want 6", len(calls))
	}
	for _, call := range calls {
		schema := inputSchema(t, filepath.Join(definitions, call.Params.Name+".snap"))
		if err := schema.Validate(parse(t, call.Params.Arguments)); err != nil {
			t.Errorf("%s with %s: %v", call.Params.Name, call.Params.Arguments, err)
		}
	}
}

func start(t *testing.T, url string) (reads, writes http.Handler, r *rig.Rig) {
	t.Setenv("GITHUB_READ_TOKEN", "the-read-token")
	t.Setenv("GITHUB_ISSUES_TOKEN", "the-issues-token")
	before, after, found := strings.Cut(string(read(t, "postern.yaml")), "https://api.githubcopilot.com/mcp/")
	if !found {
		t.Fatal("found no URL to point at the stand-in")
	}
	r = rig.New(t, before+url+after)
	readServer, err := readserver.New(t.Context(), readserver.Options{Catalog: r.Catalog, Overrides: r.ReadSections(), Logger: r.Logger})
	must(t, err)
	t.Cleanup(func() { _ = readServer.Close() })
	sections := r.WriteSections("redis://"+miniredis.RunT(t).Addr(), "sqlite:audit.db")
	writeServer, err := writeserver.New(t.Context(), writeserver.Options{Catalog: r.Catalog, Overrides: sections, Logger: r.Logger})
	must(t, err)
	t.Cleanup(func() { _ = writeServer.Close() })
	return readServer.Handler(), writeServer.Handler(), r
}

// toolList leaves out the variants that the server offers behind feature flags.
func toolList(t *testing.T, dir string) string {
	paths, err := filepath.Glob(filepath.Join(dir, "*.snap"))
	must(t, err)
	var tools []string
	for _, path := range paths {
		if !strings.Contains(filepath.Base(path), "_ff_") {
			tools = append(tools, string(read(t, path)))
		}
	}
	return `{"tools":[` + strings.Join(tools, ",") + `]}`
}

// inputSchema also refuses an argument that the definition does not name.
func inputSchema(t *testing.T, path string) *jsonschema.Schema {
	schema := parse(t, read(t, path))["inputSchema"].(map[string]any)
	schema["additionalProperties"] = false
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("urn:input", schema))
	return compiler.MustCompile("urn:input")
}

func parse(t *testing.T, text []byte) map[string]any {
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(t, err)
	return parsed.(map[string]any)
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
