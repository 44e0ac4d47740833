package live_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/live"
	upstream "github.com/postern-mcp/postern/internal/backend/mcp"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/testing/testbed"
	"github.com/postern-mcp/postern/internal/value"
)

const secret = "s3cret-9f41"

// checkServices checks a catalog of services alone, and drops the finding that says so.
func checkServices(t *testing.T, services string) *live.Report {
	t.Helper()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte("services:\n"+services), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := catalog.Load(catalog.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	report := live.Check(t.Context(), c, "")
	last := len(report.Findings) - 1
	if f := report.Findings[last]; f.Rule != "no-issuer" || f.Level != live.Unchecked {
		t.Errorf("got %+v, want the login to be left unchecked", f)
	}
	if report.Findings = report.Findings[:last]; strings.Contains(encode(report), secret) {
		t.Errorf("the report holds a secret: %s", encode(report))
	}
	return report
}

func TestUpstreams(t *testing.T) {
	t.Parallel()
	look := must(value.Parse([]byte(`{"inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`), value.DefaultLimits()))
	pin, stale := upstream.Pin(look.(value.Object)), "sha256:"+strings.Repeat("0", 64)
	for name, test := range map[string]struct {
		side, step, credential string
		list                   upstreamtest.Handler
		want, words            string
	}{
		"pinned":       {step: "tool: look, pin: " + pin, words: pin},
		"unpinned":     {step: "tool: look", want: "warning unpinned", words: "pin: " + pin},
		"stale":        {step: "tool: look, pin: " + stale, want: "error upstream-tool", words: "has the pin " + pin},
		"gone":         {step: "tool: other", want: "error upstream-tool", words: "not in the upstream's list"},
		"no hint":      {step: "tool: change", want: "error upstream-tool", words: "readOnlyHint"},
		"vouched for":  {step: "tool: change, safe: true", want: "warning unpinned"},
		"as an effect": {side: "write", step: "tool: change", want: "warning unpinned"},
		"turned down":  {step: "tool: look", list: upstreamtest.Refuse(http.StatusUnauthorized, -32000, "bad "+secret), want: "error backend-login"},
		"failing":      {step: "tool: look", list: upstreamtest.Refuse(http.StatusInternalServerError, -32603, "bad "+secret), want: "unchecked backend-down", words: "500"},
		"no secret":    {step: "tool: look", credential: "bearer: {env: POSTERN_TEST_UNSET}", want: "unchecked setting-missing", words: "POSTERN_TEST_UNSET"},
		"per caller": {step: "tool: look", credential: "token_exchange: {token_url: URL, id: a, secret: " + secret + "}",
			want: "unchecked backend-per-caller"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := upstreamtest.Start(t, upstreamtest.Modern)
			if test.list != nil {
				server.On("tools/list", test.list)
			}
			credential := strings.ReplaceAll(cmp.Or(test.credential, "bearer: "+secret), "URL", server.URL)
			report := checkServices(t, fmt.Sprintf("  up: {type: mcp, url: %s, credentials: {a: {%s}}, %s: {t: {does: Do., credential: a, mcp: {%s}}}}",
				server.URL, credential, cmp.Or(test.side, "read"), test.step))
			wantFindings(t, report, test.want, test.words)
			if calls := server.Received("tools/call"); len(calls) > 0 {
				t.Errorf("the check called %d tools", len(calls))
			}
		})
	}
}

func TestEachUpstreamToolOfATask(t *testing.T) {
	t.Parallel()
	server := upstreamtest.Start(t, upstreamtest.Modern)
	for steps, want := range map[string][2]string{
		"{mcp: {tool: change}}, {mcp: {tool: change}}":                                                            {"error upstream-tool, warning unpinned", "`safe: false`"},
		"{mcp: {tool: change}, safe: false}, {mcp: {tool: change}, safe: false}":                                  {"warning unpinned, warning unpinned"},
		"{mcp: {tool: change}, undo: {mcp: {tool: other}}}":                                                       {"warning unpinned, error upstream-tool", "not in the upstream's list"},
		"{mcp: {tool: change}, undo: {mcp: {tool: change}, settle: {mcp: {tool: change}, succeeded_if: 'true'}}}": {"warning unpinned, warning unpinned, error upstream-tool", "readOnlyHint"},
	} {
		report := checkServices(t, fmt.Sprintf("  up: {type: mcp, url: %s, credentials: {a: {none: true}}, write: {t: {does: Do., credential: a, steps: [%s]}}}", server.URL, steps))
		wantFindings(t, report, want[0], want[1])
	}
}

func TestBackendsThatCannotBeAsked(t *testing.T) {
	t.Parallel()
	nowhere := testbed.FreeAddr(t)
	database := func(kind, dsn string) string {
		return fmt.Sprintf("  s: {type: %s, credentials: {a: {dsn: %s}}, read: {t: {does: Do., credential: a, sql: SELECT 1 AS n}}}", kind, dsn)
	}
	for services, want := range map[string][2]string{
		database("postgres", "postgres://u:"+secret+"@"+nowhere+"/d"): {"unchecked backend-down", "connection refused"},
		database("mysql", "mysql://u:"+secret+"@"+nowhere+"/d"):       {"unchecked backend-down", "connection refused"},
		database("mysql", secret):                                     {"error backend-login", "does not parse"},
		database("sqlite", "absent.db"):                               {"unchecked backend-down", "no SQLite file"},
		database("postgres", "{env: POSTERN_TEST_UNSET}"):             {"unchecked setting-missing", "POSTERN_TEST_UNSET"},

		"  s: {type: mcp, url: http://" + nowhere + "/" + secret + ", credentials: {a: {none: true}}, read: {t: {does: Do., credential: a, mcp: {tool: t}}}}": {"unchecked backend-down", "refused"},
		"  s: {type: http, url: http://" + nowhere + ", credentials: {a: {none: true}}, read: {t: {does: Do., credential: a, http: {path: /}}}}":              {"", "is sent no request"},
		"  s: {type: files, credentials: {a: {root: absent}}, read: {t: {does: Do., credential: a, file: a}}}":                                                {"unchecked backend-down", "absent"},
	} {
		wantFindings(t, checkServices(t, services), want[0], want[1])
	}
}

// newSQLite makes a file, and returns it with a way to run more in it.
func newSQLite(t *testing.T) (path string, exec func(string)) {
	path = filepath.Join(t.TempDir(), "shop.db")
	db := must(sql.Open("sqlite", path))
	t.Cleanup(func() { db.Close() })
	return path, func(script string) { must(db.Exec(script)) }
}

func TestARelativePathInAVariable(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("POSTERN_TEST_PATH", "shop")
	t.Setenv("POSTERN_TEST_STORE", "sqlite:shop")
	const text = `write: {url: {env: POSTERN_TEST_UNSET}, redis: {file: r}, secret: {file: s},
  audit: {store: {env: POSTERN_TEST_STORE}, signing_key: {file: k}}}
auth: {issuers: [{url: {env: POSTERN_TEST_UNSET}}]}
services:
  shop: {type: sqlite, credentials: {c: {dsn: {env: POSTERN_TEST_PATH}}}, write: {a: {does: A., credential: c, sql: DELETE FROM t}}}
  docs: {type: files, credentials: {c: {root: {env: POSTERN_TEST_PATH}}}, read: {a: {does: A., credential: c, file: a.md}}}
`
	if err := os.WriteFile("postern.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, f := range live.Check(t.Context(), must(catalog.Load(catalog.Source{File: "postern.yaml"})), "").Findings {
		if f.Rule == "setting-path" && f.Level == live.Error && strings.Contains(f.Fix, filepath.Join(dir, "shop")) {
			lines = append(lines, f.Line)
		}
	}
	if slices.Sort(lines); !slices.Equal(lines, []int{2, 5, 6}) {
		t.Errorf("got errors with the absolute path on the lines %v, want 2, 5 and 6", lines)
	}
}
