package openapi

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/importer"
)

var update = flag.Bool("update", false, "rewrite testdata/*.want")

var fixtures = []string{"files.yaml", "odd.yaml", "paging.yaml", "styles.yaml", "swagger.json"}

func readText(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func save(t testing.TB, file, content string) string {
	t.Helper()
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func saved(t testing.TB, content string) string {
	return save(t, filepath.Join(t.TempDir(), "api.yaml"), content)
}

// importAll returns the catalog of every operation, then the notes and what is left out.
func importAll(t testing.TB, options Options) string {
	t.Helper()
	source, err := Read(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	offer := importer.NewOffer(source, "")
	result, err := offer.Build(offer.Entries)
	if err != nil {
		t.Fatal(err)
	}
	report := result.Catalog
	for _, note := range result.Notes {
		report += "# note: " + note + "\n"
	}
	for _, e := range result.LeftOut {
		report += fmt.Sprintf("# left out: %s: %s\n", e.ID, e.LeftOut)
	}
	return report
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%.4000s", want, got)
		}
	}
}

func TestFixtures(t *testing.T) {
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := filepath.Join("testdata", name)
			got, wantFile := importAll(t, Options{Source: file}), strings.TrimSuffix(file, filepath.Ext(file))+".want"
			if *update {
				save(t, wantFile, got)
			}
			if want := readText(t, wantFile); got != want {
				t.Fatalf("got:\n%s\nwant:\n%s", got, want)
			}
			resaved := saved(t, "\uFEFF"+strings.ReplaceAll(readText(t, file), "\n", "\r\n"))
			if again := importAll(t, Options{Source: resaved}); again != got {
				t.Errorf("with a BOM and CRLF, got:\n%s\nwant:\n%s", again, got)
			}
		})
	}
}

func TestServerPicksTheOperationsThatItServes(t *testing.T) {
	const odd = "testdata/odd.yaml"
	wantText(t, importAll(t, Options{Source: odd, Server: "https://files.example.com/"}),
		"url: https://files.example.com\n", "path: /elsewhere", "left out: oddPath: it is not served at https://files.example.com")
	wantText(t, importAll(t, Options{Source: odd, Server: "http://localhost:3000/v1"}),
		"url: http://localhost:3000/v1\n", "oddPath:\n", "left out: elsewhere")

	nested := `{openapi: 3.0.0, servers: [{url: /v1}], paths: {/a: {servers: [{url: /v1/beta}], get: {}}}}`
	wantText(t, importAll(t, Options{Source: saved(t, nested)}), "url: {env: API_URL}", "path: /beta/a", "https://HOST/v1")

	if _, err := Read(t.Context(), Options{Source: odd, Server: "https://me:hunter2@example.com"}); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a server with a login gave %v", err)
	}
}

func TestEachSchemeBecomesACredential(t *testing.T) {
	for scheme, want := range map[string]string{
		`{type: http, scheme: Bearer}`:          "{bearer: {env: API_READ_TOKEN}}",
		`{type: http, scheme: basic}`:           "{basic: {user: {env: API_READ_USER}, password: {env: API_READ_PASSWORD}}}",
		`{type: http, scheme: negotiate}`:       "{header: {name: Authorization, value: {env: API_READ_KEY}}}",
		`{type: apiKey, in: cookie, name: sid}`: "give it as sid=VALUE",
		`{type: openIdConnect}`:                 "`account`",
		`{type: mutualTLS}`:                     "tls: {cert: {env: API_READ_CERT}",
		`{type: oauth2, flows: {clientCredentials: {tokenUrl: "https://login.example.com/t"}}}`: "https://login.example.com/t",
	} {
		document := `{openapi: 3.1.0, security: [{it: []}], paths: {/a: {get: {}}}, components: {securitySchemes: {it: ` + scheme + `}}}`
		wantText(t, importAll(t, Options{Source: saved(t, document)}), want)
	}

	wantText(t, importAll(t, Options{Source: saved(t, `
openapi: 3.1.0
security: [{usual: []}]
paths:
  /a: {get: {}, post: {}}
  /b: {get: {security: [{admin: [], app: []}]}}
components:
  securitySchemes:
    usual: {type: http, scheme: bearer}
    admin: {type: apiKey, in: header, name: X-Admin}
    app: {type: apiKey, in: header, name: X-App}
`)}), "reader_admin: {header: {name: X-Admin, value: {env: API_READ_ADMIN_KEY}}}", "credential: reader_admin\n", "wants app as well as admin")
}

// FuzzImport checks that whatever is read either is refused or becomes a catalog that loads.
func FuzzImport(f *testing.F) {
	for _, name := range fixtures {
		f.Add([]byte(readText(f, filepath.Join("testdata", name))))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		d, err := newDocument(t.Context(), &url.URL{Scheme: "file", Path: "/api.yaml"}, content, false)
		if err != nil {
			return
		}
		source, err := d.source("")
		if err != nil {
			return
		}
		offer := importer.NewOffer(source, "")
		result, err := offer.Build(offer.Entries)
		if err != nil {
			t.Fatal(err)
		}
		if len(result.Tools)+len(result.LeftOut) != len(source.Candidates) {
			t.Fatalf("of %d operations, %d are imported and %d left out", len(source.Candidates), len(result.Tools), len(result.LeftOut))
		}
	})
}

func TestAWriteWhoseSuccessMayReportAFailureGetsARule(t *testing.T) {
	for properties, want := range map[string]string{
		`ok: {type: boolean}`:                             "steps.last.status < 300 && steps.last.body.ok == false",
		`success: {type: boolean}, errors: {type: array}`: "(steps.last.body.success == false || size(steps.last.body.errors) > 0)",
		`ok: {type: string}, errors: {type: integer}`:     "",
	} {
		operation := `{responses: {"200": {content: {application/json: {schema: {properties: {` + properties + `}}}}}}}`
		got := importAll(t, Options{Source: saved(t, `{openapi: 3.1.0, paths: {/a: {get: `+operation+`, post: `+operation+`}}}`)})
		if rules := strings.Count(got, "status < 300"); rules != min(len(want), 1) || !strings.Contains(got, want) {
			t.Errorf("want the rule %q, on the write alone, in:\n%s", want, got)
		}
	}
}
