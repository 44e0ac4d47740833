// Package e2e tests the built commands from outside. README.md says how.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	return readFile(t, "testdata", name)
}

func readFile(t testing.TB, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	harness.Must(t, err)
	return string(data)
}

// analyst may call the tools of a readTools catalog.
var analyst = harness.Identity{Subject: "analyst", Scopes: []string{"db:read"}}

// readTools returns a service "db" with a read tool for each name. A tool's
// keys are given as in a YAML flow map.
func readTools(tools map[string]string) string {
	services := `services:
  db:
    description: A database.
    type: "{{.Dialect}}"
    credentials:
      reader: {dsn: {env: READER_DSN}}
    read:
`
	for name, keys := range tools {
		services += fmt.Sprintf("      %s: {does: Read it., use_when: Asked to., credential: reader, timeout: 60s, %s}\n", name, keys)
	}
	return services
}

// serveReads starts a read server on a readTools catalog.
func serveReads(t *testing.T, db *harness.Database, tools map[string]string) harness.Client {
	t.Helper()
	return harness.Deploy(t, harness.Options{Database: db, Services: readTools(tools)}).Read.Start(t).As(t, analyst)
}

// walk follows a list's cursors to the end. The arguments are an object's members.
func walk(t *testing.T, client harness.Client, tool, arguments string) (pages []harness.JSON) {
	t.Helper()
	page := client.Call(tool, harness.JSONf(`{%s}`, arguments)).Result(t)
	for page.Get("next_cursor") != "" {
		if pages = append(pages, page); len(pages) > 1000 {
			t.Fatal("the list does not end")
		}
		page = client.Call(tool, harness.JSONf(`{%s,"cursor":%s}`, arguments, page.Get("next_cursor"))).Result(t)
	}
	return append(pages, page)
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func wantNoText(t *testing.T, got string, unwanted ...string) {
	t.Helper()
	for _, text := range unwanted {
		if strings.Contains(got, text) {
			t.Errorf("want no %q in:\n%s", text, got)
		}
	}
}

// replace edits a fixture, and fails the test if that would change nothing.
func replace(t *testing.T, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("found no %q to replace", old)
	}
	return strings.Replace(text, old, with, 1)
}
