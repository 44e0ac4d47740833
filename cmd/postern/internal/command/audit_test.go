package command_test

import (
	"os"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/internal/chain"
)

// Only the store may be resolved: the other settings have no value.
const auditorsSection = `write:
  url: {env: POSTERN_TEST_UNSET}
  redis: {env: POSTERN_TEST_UNSET}
  secret: {file: missing}
  audit: {store: "sqlite:audit.db", signing_key: {file: missing}}
`

// newChain makes site/postern.yaml, with a record by each of the keys old and new.
func newChain(t *testing.T) {
	newSandbox(t)
	write(t, "site/postern.yaml", bothTools+auditorsSection)
	for _, name := range []string{"old", "new"} {
		run(t, 0, "keygen", name)
		key := must(audit.ParsePrivateKey(must(os.ReadFile(name + "/audit.pem"))))
		writer := must(chain.Open(t.Context(), chain.Options{Store: "sqlite:site/audit.db", SigningKey: key}))
		must(writer.Append(t.Context(), chain.Entry{Record: audit.Record{Event: audit.Refused, Tool: name + "_tool"}}))
		if err := writer.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func verify(source ...string) []string {
	return append([]string{"audit", "verify", "--key", "old/audit.pub", "--key", "new/audit.pub"}, source...)
}

func TestAChainVerifiesInItsStoreAndAsAnExport(t *testing.T) {
	newChain(t)
	export, _ := run(t, 0, "audit", "export", "-c", "site/postern.yaml")
	write(t, "export.jsonl", export)
	for _, args := range [][]string{verify("-c", "site/postern.yaml"), verify("--file", "export.jsonl"), verify("--file", "-")} {
		got, _ := runWithInput(t, export, 0, args...)
		wantText(t, got, "Verified 2 records. The head is 2:", "Truncation was not checked")
	}
	got, _ := run(t, 0, verify("--file", "export.jsonl", "--json")...)
	wantText(t, got, `{"ok":true,"records":2,"head_seq":2,`, `"truncation_checked":false`)
}

func TestWhatDoesNotVerify(t *testing.T) {
	newChain(t)
	export, _ := run(t, 0, "audit", "export", "-c", "site/postern.yaml")
	lines := strings.SplitAfter(export, "\n")
	for input, want := range map[string]string{
		strings.Replace(export, "new_tool", "any_tool", 1): `"bad_seq":2`,
		lines[1]:            `"bad_seq":1`,
		lines[1] + lines[0]: `"bad_seq":1`,
		"":                  "no audit records",
	} {
		got, _ := runWithInput(t, input, 1, verify("--file", "-", "--json")...)
		wantText(t, got, `"ok":false`, want)
	}
	for key, want := range map[string]string{"old/audit.pub": "2", "old/audit.pem": "old/audit.pem", "missing": "missing"} {
		got, _ := run(t, 1, "audit", "verify", "--key", key, "-c", "site/postern.yaml")
		wantText(t, got, "Not verified", want)
	}
}

func TestReadingAMissingChainCreatesNone(t *testing.T) {
	box := newSandbox(t)
	for _, content := range []string{bothTools, bothTools + auditorsSection} {
		write(t, "postern.yaml", content)
		_, got := run(t, 1, "audit", "export")
		wantText(t, got, "audit.db")
	}
	wantFiles(t, box.work, "postern.yaml")
	wantFiles(t, box.state)
}
