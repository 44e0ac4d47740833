package dev

import (
	"crypto/ed25519"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/cmd/postern/internal/keys"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/config"
	"github.com/postern-mcp/postern/internal/value"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return strings.TrimSpace(string(content))
}

func runSQL(t *testing.T, path, script string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	check(t, err)
	_, err = db.ExecContext(t.Context(), script)
	check(t, errors.Join(err, db.Close()))
}

func openWrites(t *testing.T, file string) (*Session, error) {
	c, err := catalog.Load(catalog.Source{File: file})
	check(t, err)
	return Open(t.Context(), c, SessionOptions{
		Sides: []config.Side{config.WriteSide}, Tools: []string{"shop_credit", catalog.GetOperation}, Logger: slog.New(slog.DiscardHandler),
	})
}

// Folders like testdata/v1 are in use, so it never changes. Its keys are as
// `postern keygen` makes them, and guard nothing. Its token expires in the year 2200.
func TestAVersion1StateFolderStillOpens(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	file := filepath.Join(dir, "postern.yaml")
	state := State(file + ".state")
	runSQL(t, filepath.Join(string(state), "audit.db"), readText(t, "testdata/v1/audit.sql"))
	runSQL(t, filepath.Join(dir, "shop.db"), "CREATE TABLE credits (cents)")

	session, err := openWrites(t, file)
	check(t, err)
	session.stack.Write.Token = readText(t, "testdata/v1/token.txt")
	for name, arguments := range map[string]value.Object{
		catalog.GetOperation: {{Name: "operation_id", Value: value.String(readText(t, "testdata/v1/operation.txt"))}},
		"shop_credit":        {{Name: "cents", Value: value.Int(2)}},
	} {
		if answer, err := session.Call(t.Context(), name, arguments, nil); !strings.Contains(string(answer.Seen), `"status":"succeeded"`) {
			t.Errorf("%s gave %s, %v", name, answer.Seen, err)
		}
	}
	check(t, session.Close())

	key, err := audit.ParsePublicKey([]byte(readText(t, state.Key(keys.AuditPublic))))
	check(t, err)
	chain, err := audit.Open(t.Context(), audit.Options{Store: state.Store()})
	check(t, err)
	defer chain.Close()
	if report, err := chain.Verify(t.Context(), audit.VerifyOptions{Keys: []ed25519.PublicKey{key}}); err != nil || report.Records < 4 {
		t.Errorf("got %+v and %v, want both writes under the stored key", report, err)
	}

	check(t, os.WriteFile(filepath.Join(string(state), "version"), []byte("2\n"), 0o600))
	if _, err := openWrites(t, file); err == nil || !strings.Contains(err.Error(), "upgrade Postern") {
		t.Errorf("a later release's folder gave %v", err)
	}
}

// Under another name the folder would be lost, and its writes could repeat.
func TestAStateFolderKeepsItsName(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", "/state")
	if got, err := StateOf(os.DevNull); got != "/state/postern/dev-fd5d32feb2d35625" {
		t.Errorf("got %s, %v", got, err)
	}
}
