package command_test

import (
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/command"

	"github.com/postern-mcp/postern/audit"
)

func TestUsageErrors(t *testing.T) {
	box := newSandbox(t)
	for line, want := range map[string]string{
		"chek":                                  "check",
		"check other.yaml":                      "-c FILE",
		"check --loud":                          "unknown flag",
		"keygen":                                "1 arg",
		"audit":                                 "needs a command",
		"audit verfy":                           "verfy",
		"audit verify":                          "--key",
		"audit verify --key k --file=":          "--file is empty",
		"audit verify --key k --file e -c file": "catalog file",
		"ddl audit":                             "postgres",
		"ddl audit --dialect oracle":            "sqlite",
		"dev --listen 0.0.0.0:0":                "loopback",
	} {
		stdout, stderr := run(t, 2, strings.Fields(line)...)
		wantText(t, stderr, want, "--help")
		if stdout != "" {
			t.Errorf("%s: got the output %q, want none", line, stdout)
		}
	}
	wantFiles(t, box.work)
}

func TestCheckNeedsNoSecretsAndWarnsOfOpenWrites(t *testing.T) {
	newSandbox(t)
	for content, level := range map[string]string{
		bothTools: "unchecked", bothTools + issuerSection: "warning", bothTools + issuerSection + grantNothing: "", readTool: "",
	} {
		write(t, "postern.yaml", content)
		got, _ := run(t, 0, "check")
		wantText(t, got, "postern.yaml is valid: 1 service, 1 read tool")
		found := regexp.MustCompile(`([a-z]+): .*\[open-write]\n.*grants`).FindStringSubmatch(got)
		if (found == nil) != (level == "") || (found != nil && found[1] != level) {
			t.Errorf("got %s, want open-write as %q for:\n%s", got, level, content)
		}
	}
}

func TestEveryErrorOfACatalogIsPrinted(t *testing.T) {
	box := newSandbox(t)
	write(t, "bad.yaml", strings.Replace(bothTools, "(:text)", "(:txet)", 1)+"limts: {}\n")
	got, _ := run(t, 1, "check", "-c", "bad.yaml")
	wantText(t, got, "bad.yaml:20:", "txet", "bad.yaml:21:1:", "limits")
	_, got = run(t, 1, "dev", "-c", "bad.yaml", anyPort)
	wantText(t, got, "bad.yaml:20:", "\nbad.yaml:21:1:")
	wantFiles(t, box.state)

	for file, wantLine := range map[string]int{"bad.yaml": 21, "missing.yaml": 0} {
		got, _ = run(t, 1, "check", "-c", file, "--json")
		var report struct {
			OK     bool
			Errors []struct{ Line int }
		}
		if err := json.Unmarshal([]byte(got), &report); err != nil || report.OK || len(report.Errors) == 0 || report.Errors[len(report.Errors)-1].Line != wantLine {
			t.Errorf("got %s, %v; want a last error on line %d", got, err, wantLine)
		}
	}
}

func TestKeygen(t *testing.T) {
	newSandbox(t)
	run(t, 0, "keygen", "new/keys")
	wantFiles(t, "new/keys", "audit.pem", "audit.pub", "login_secret", "proof_key", "read_accounts", "secret", "write_accounts")
	read := func(name string) []byte { return must(os.ReadFile("new/keys/" + name)) }
	if !must(audit.ParsePublicKey(read("audit.pub"))).Equal(must(audit.ParsePrivateKey(read("audit.pem"))).Public()) {
		t.Error("audit.pub is not the public key of audit.pem")
	}
	seen := map[string]bool{}
	for _, name := range []string{"audit.pem", "secret", "proof_key", "login_secret", "read_accounts", "write_accounts"} {
		secret := string(read(name))
		if len(secret) < 64 || seen[secret] {
			t.Errorf("%s is short, or the same as another", name)
		}
		seen[secret] = true
		if got := must(os.Stat("new/keys/" + name)).Mode(); got != fs.FileMode(0o600) {
			t.Errorf("%s: got the mode %v, want 0600", name, got)
		}
	}
}

func TestKeygenOverwritesNothingAndLeavesNoHalfSet(t *testing.T) {
	newSandbox(t)
	write(t, "keys/secret", "mine")
	_, got := run(t, 1, "keygen", "keys")
	wantText(t, got, "keys/secret exists")
	wantFiles(t, "keys", "secret")
	wantText(t, string(must(os.ReadFile("keys/secret"))), "mine")
}

func TestDDL(t *testing.T) {
	newSandbox(t)
	ddl, _ := run(t, 0, "ddl", "audit", "--dialect", "sqlite")
	db := openDatabase(t, "audit.db")
	must(db.Exec(ddl))
	wantCount(t, db, "postern_audit", 0)
	if got, _ := run(t, 0, "ddl", "audit", "--dialect", "postgres"); got != must(audit.DDL("postgres")) {
		t.Errorf("got %s, want the DDL for PostgreSQL", got)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestACommandWhoseOutputIsLostFails(t *testing.T) {
	newSandbox(t)
	run(t, 0, "init")
	run(t, 1, "call", "todo_finish_task", "task_id=999") // It leaves a record.
	for _, line := range []string{"check", "tools", "call todo_find_tasks", "audit search", "ops list"} {
		var errs strings.Builder
		if got := command.Run(t.Context(), strings.Fields(line), nil, fullDisk{}, &errs); got != 1 {
			t.Errorf("%s: got status %d, want 1", line, got)
		}
		wantText(t, errs.String(), syscall.ENOSPC.Error())
	}
}

func TestTheChainIsReadWhateverIsWrongWithTheTools(t *testing.T) {
	newSandbox(t)
	run(t, 0, "init")
	run(t, 1, "call", "todo_finish_task", "task_id=999")
	write(t, "postern.yaml", "services: {todo: {type: misspelled}}")
	for _, command := range []string{"export", "search"} {
		got, _ := run(t, 0, "audit", command)
		wantText(t, got, "todo_finish_task")
	}
	run(t, 0, "ops", "list")
}
