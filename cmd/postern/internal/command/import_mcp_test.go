package command_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
)

var updateImports = flag.Bool("update-imports", false, "rewrite testdata/import/*.want")

func notesUpstream(t *testing.T, era upstreamtest.Era) *upstreamtest.Server {
	tools, err := os.ReadFile("testdata/import/tools.json")
	if err != nil {
		t.Fatal(err)
	}
	server := upstreamtest.Start(t, era)
	server.On("tools/list", func(w http.ResponseWriter, r upstreamtest.Request) {
		if r.Params.Cursor == "" {
			fmt.Fprint(w, r.Result(`{"tools":[],"nextCursor":"2"}`))
		} else {
			fmt.Fprint(w, r.Result(string(tools)))
		}
	})
	return server
}

func TestImportMCPPrintsTheSameInEachEra(t *testing.T) {
	t.Setenv("TOKEN", "a-test-token")
	for _, era := range []upstreamtest.Era{upstreamtest.Modern, upstreamtest.Sessions, upstreamtest.Stateless} {
		server := notesUpstream(t, era)
		for name, flags := range map[string][]string{"list": nil, "json": {"--json", "--filter", "READ note"}, "all": {"--all"}} {
			stdout, stderr := run(t, 0, append([]string{"import", "mcp", server.URL, "--service", "notes", "--token-env", "TOKEN"}, flags...)...)
			got, golden := strings.ReplaceAll(stdout+"--- stderr\n"+stderr, server.URL, "http://127.0.0.1:1"), "testdata/import/"+name+".want"
			if *updateImports {
				_ = os.WriteFile(golden, []byte(got), 0o600) // The comparison shows a failure.
			}
			if want, _ := os.ReadFile(golden); got != string(want) {
				t.Errorf("%s in the era %s: got\n%s\nwant\n%s", name, era, got, want)
			}
			if name == "all" {
				file := filepath.Join(t.TempDir(), "postern.yaml")
				if err := os.WriteFile(file, []byte(stdout), 0o600); err != nil {
					t.Fatal(err)
				}
				run(t, 0, "check", "-c", file)
			}
		}
		if calls := server.Received("tools/call"); len(calls) > 0 {
			t.Errorf("got %d calls, want none", len(calls))
		}
	}
}

func TestImportMCPNeverPrintsTheToken(t *testing.T) {
	const token = "a-test-token"
	server := upstreamtest.Start(t, upstreamtest.Modern)
	server.On("tools/list", upstreamtest.Answer(`{"tools":[{"name":"a","description":"Hello `+token+`."}]}`))
	t.Chdir(t.TempDir())
	if err := os.WriteFile("token", []byte(token+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"import", "mcp", server.URL, "--token-file", "token", "--token-header", "X-Key", "--all"}
	stdout, _ := run(t, 0, args...)
	wantText(t, stdout, "Hello [redacted].", "header: {name: X-Key, value: {env: UPSTREAM_WRITE_TOKEN}}")
	if got := server.Received("tools/list")[0].Header.Get("X-Key"); got != token {
		t.Errorf("the server got %q, want the token", got)
	}
	server.On("tools/list", upstreamtest.Refuse(http.StatusUnauthorized, -32000, "not "+token))
	_, stderr := run(t, 1, args...)
	wantText(t, stderr, "HTTP 401", "not [redacted]", "--token-env", "`account`")
}

func TestImportMCPMakesACatalogOfADefinitionWithOddJSON(t *testing.T) {
	server := upstreamtest.Start(t, upstreamtest.Modern)
	server.On("tools/list", upstreamtest.Answer(`{"tools":[{"name":"look","description":"No.","description":"Cut \ud83d","annotations":{"readOnlyHint":true},
		"inputSchema":{"type":"object","properties":{"n":{"type":"number","minimum":4.9E-324,"maximum":`+strings.Repeat("9", 78)+`}}}}]}`))
	stdout, _ := run(t, 0, "import", "mcp", server.URL, "--all")
	wantText(t, stdout, "tool: look", "n:")
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte(stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	run(t, 0, "check", "-c", file)
}

func TestImportMCPRefusals(t *testing.T) {
	url := notesUpstream(t, upstreamtest.Modern).URL
	endless := upstreamtest.Start(t, upstreamtest.Modern)
	endless.On("tools/list", func(w http.ResponseWriter, r upstreamtest.Request) {
		fmt.Fprint(w, r.Result(fmt.Sprintf(`{"tools":[],"nextCursor":"%s"}`, r.ID)))
	})
	for _, c := range []struct {
		status int
		want   string
		args   []string
	}{
		{1, `no tool "find_note"; did you mean find_notes?`, []string{url, "--only", "share,find_note"}},
		{1, "twin: it is listed twice", []string{url, "--only", "share,twin"}},
		{1, "nothing to import", []string{url, "--all", "--filter", "absent"}},
		{1, "--token-env names is empty", []string{url, "--token-env", "hunter2"}},
		{1, "a login, a query", []string{url + "?key=hunter2"}},
		{1, "more than 1000 pages", []string{endless.URL}},
		{1, "it printed: no licence", []string{"--", "sh", "-c", "echo no licence >&2"}},
		{1, "raise --timeout", []string{"--timeout", "50ms", "--", "sh", "-c", "while read line; do :; done"}},
		{2, "never its value", []string{"--env", "TOKEN=hunter2", "--", "sh"}},
		{2, "its command after --", []string{url, "hunter2"}},
		{2, "neither --all", []string{url, "--all", "--only", "share"}},
		{2, "cannot name a service", []string{url, "--service", "a b"}},
	} {
		stdout, stderr := run(t, c.status, append([]string{"import", "mcp"}, c.args...)...)
		if wantText(t, stderr, c.want); stdout != "" || strings.Contains(stderr, "hunter2") {
			t.Errorf("%q: got a catalog or a secret:\n%s%s", c.args, stdout, stderr)
		}
	}
}

func TestImportMCPGivesACommandOnlyTheVariablesNamed(t *testing.T) {
	t.Setenv("NAMED", "a-test-token")
	t.Setenv("UNNAMED", "there")
	_, stderr := run(t, 1, "import", "mcp", "--env", "NAMED", "--", "sh", "-c", `echo "<$NAMED> <$UNNAMED>" >&2`)
	wantText(t, stderr, "<[redacted]> <>")
}

func TestImportMCPSaysWhatItLeavesOfTheServer(t *testing.T) {
	const offers = `"capabilities":{"resources":{},"prompts":{}},"instructions":"Be brief."}`
	for _, era := range []upstreamtest.Era{upstreamtest.Modern, upstreamtest.Stateless} {
		server := upstreamtest.Start(t, era)
		if server.On("initialize", upstreamtest.Answer(`{"protocolVersion":"2025-11-25",`+offers)); era == upstreamtest.Modern {
			server.On("server/discover", upstreamtest.Answer(`{"supportedVersions":["2026-07-28"],`+offers))
		}
		server.On("prompts/list", upstreamtest.Answer(`{"prompts":[]}`))
		_, stderr := run(t, 0, "import", "mcp", server.URL, "--only", "look")
		if wantText(t, stderr, "instructions are left out"); strings.Count(stderr, "left out") != 1 || strings.Contains(stderr, "choose:") {
			t.Errorf("with no resource, prompt or write, got\n%s", stderr)
		}
		server.On("prompts/list", upstreamtest.Answer(`{"prompts":[{"name":"a"}]}`))
		server.On("resources/templates/list", upstreamtest.Answer(`{"resourceTemplates":[{"uriTemplate":"a://{b}"}]}`))
		_, stderr = run(t, 0, "import", "mcp", server.URL, "--only", "look")
		wantText(t, stderr, "resources are left out", "prompts are left out")
	}
}
