package catalog_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

func TestAnExcerptHasItsToolsAsTheCatalogDoes(t *testing.T) {
	dir := t.TempDir()
	save(t, filepath.Join(dir, "more.yaml"), `
x-api: &api {type: http, url: "https://api.example.com", credentials: {r: {none: true}, w: {none: true}}}
services:
  desk:
    <<: *api
    defaults: {read: {does: Test., credential: r, http: {path: /a}}, write: {does: Test., credential: w}}
    read:
      check: {proves: {name: known, values: {id: "1"}}}
      other: {}
      scoped: {allow: [{if: '"desk:close" in caller.scopes', else: No.}]}
    write:
      close: {requires: known, steps: [{service: mail, credential: w, http: {method: POST, path: /a}}]}
    resources: {other: {description: Test., tool: other}}
  mail:
    <<: *api
    read:
      other: {does: Test., credential: r, http: {path: /a}}
`)
	whole, err := catalog.Load(catalog.Source{File: save(t, filepath.Join(dir, "postern.yaml"), "include: [more.yaml]")})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(dir); err != nil { // No file is read again.
		t.Fatal(err)
	}
	const all = "desk_check desk_other desk_scoped mail_other desk_close"
	for name, want := range map[string]string{
		"mail_other": "mail_other", "desk_close": "desk_check desk_close", "desk_scoped": all, catalog.GetOperation: all,
	} {
		excerpt, err := whole.Excerpt(name)
		if err == nil {
			excerpt, err = excerpt.Again()
		}
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		var names []string
		for _, got := range excerpt.Tools() {
			names = append(names, got.Name)
			if was := whole.Tool(got.Name); got == was || got.Digest != was.Digest || got.Description != was.Description || got.Place() != was.Place() {
				t.Errorf("%s: %s is not a true copy", name, got.Name)
			}
		}
		if got := strings.Join(names, " "); got != want || excerpt.Digest != whole.Digest {
			t.Errorf("%s: got %s with the digest %s, want %s with %s", name, got, excerpt.Digest, want, whole.Digest)
		}
	}
}
