package openapi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

func wantRefused(t *testing.T, source, want string) {
	t.Helper()
	if _, err := Read(t.Context(), Options{Source: source}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// posting is a document whose one operation takes the schema.
func posting(schema string) string {
	return "openapi: 3.1.0\npaths: {/a: {post: {requestBody: {required: true, content: {application/json: {schema: " + schema + "}}}}}}\n"
}

func TestBrokenDocumentsAreRefused(t *testing.T) {
	bomb := "openapi: 3.1.0\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for _, c := range [][2]string{
		{"", "the file is empty"},
		{"\x00\xff", "not UTF-8"},
		{"<!doctype html>", "a web page"},
		{"[1, 2]", "no `openapi` or `swagger` key"},
		{"swagger: '1.2'", `version "1.2"`},
		{"openapi: 3.10.0", `version "3.10.0"`},
		{"swagger: 2.0\npaths: 7", "no operation under `paths`"},
		{"{\n\"openapi\": \"3.1.0\",\n\"paths\": {,}}", "api.yaml:3: this is not valid JSON"},
		{`{"a":` + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}", "nested more than 200 deep"},
		{"openapi: 3.1.0\npaths:\n\t/a: {}", "api.yaml:3:"},
		{"openapi: 3.1.0\npaths: &p {/a: *p}", "inside its own anchor"},
		{"openapi: 3.1.0\npaths: {/a: {$ref: '#/paths/~1a'}}", "leads back to itself"},
		{bomb, "with its aliases"},
	} {
		wantRefused(t, saved(t, c[0]), c[1])
	}
	wantRefused(t, filepath.Join(t.TempDir(), "none.yaml"), "no such file")
	if _, err := new(document).parse("api.json", []byte("{\n// A comment.\n\"a\": 1,\n\"b\": ")); err == nil || !strings.Contains(err.Error(), "api.json:2: this is not valid JSON") {
		t.Errorf("got %v, want the comment's line, and no word of YAML", err)
	}
}

func TestALargeDocumentIsRefused(t *testing.T) {
	file := saved(t, "")
	if err := os.Truncate(file, maxBytes+1); err != nil {
		t.Fatal(err)
	}
	wantRefused(t, file, "over 64 MiB")

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/announced" {
			w.Header().Set("Content-Length", strconv.Itoa(maxBytes+1))
			return
		}
		for chunk := make([]byte, 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	wantRefused(t, server.URL+"/announced", "over 64 MiB")
	wantRefused(t, server.URL+"/endless", "over 64 MiB")
}

func TestReferencesThatMultiplyGiveASmallTool(t *testing.T) {
	for name, level := range map[string]string{
		"properties": "{type: object, required: [a, b], properties: {a: NEXT, b: NEXT}}",
		"allOf":      "{allOf: [NEXT, NEXT]}",
		"oneOf":      "{oneOf: [NEXT, NEXT]}",
	} {
		t.Run(name, func(t *testing.T) {
			const levels = 60
			document := posting("{$ref: '#/s0'}")
			for i := range levels {
				document += fmt.Sprintf("s%d: %s\n", i, strings.ReplaceAll(level, "NEXT", fmt.Sprintf("{$ref: '#/s%d'}", (i+1)%levels)))
			}
			if got := importAll(t, Options{Source: saved(t, document)}); len(got) > 64<<10 || !strings.Contains(got, "method: POST") {
				t.Errorf("got %d bytes:\n%.2000s", len(got), got)
			}
		})
	}
}

func TestAnAnchorIsFound(t *testing.T) {
	wantText(t, importAll(t, Options{Source: saved(t, posting("{$ref: '#short'}")+"s: {$anchor: short, type: string, maxLength: 12}")}), "maxLength: 12")
}

func TestAnotherFileIsReadOnlyWhenAsked(t *testing.T) {
	wantText(t, importAll(t, Options{Source: "testdata/odd.yaml"}), "needs --external-refs")
	wantText(t, importAll(t, Options{Source: "testdata/odd.yaml", ExternalRefs: true}), "maxLength: 12")
}

func TestDocumentsAtURLs(t *testing.T) {
	local := "file://" + filepath.ToSlash(saved(t, "{type: string, description: Private.}"))
	pages := map[string]string{
		"/docs/api.yaml":   posting("{$ref: 'name.yaml'}") + "servers: [{url: /v3}]",
		"/docs/name.yaml":  "{type: string, maxLength: 12}",
		"/docs/local.yaml": posting("{$ref: '" + local + "'}"),
		"/docs/hop.yaml":   "{$ref: '" + local + "'}",
	}
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		if page, found := pages[r.URL.Path]; found {
			fmt.Fprint(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer server.Close()

	wantText(t, importAll(t, Options{Source: server.URL + "/docs/api.yaml?key=hunter2"}), "url: "+server.URL+"/v3\n", "needs --external-refs")
	if asked.Load() != 1 {
		t.Errorf("the server got %d requests, want only the document's", asked.Load())
	}
	wantText(t, importAll(t, Options{Source: server.URL + "/docs/api.yaml", ExternalRefs: true}), "maxLength: 12")
	wantRefused(t, server.URL+"/gone?key=hunter2", server.URL+"/gone answers 404")

	for _, source := range []string{server.URL + "/docs/local.yaml", saved(t, posting("{$ref: '"+server.URL+"/docs/hop.yaml'}"))} {
		if got := importAll(t, Options{Source: source, ExternalRefs: true}); strings.Contains(got, "Private") || !strings.Contains(got, "never") {
			t.Errorf("want a remote document's reference to a local file refused, got:\n%s", got)
		}
	}
}
