package login

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestClientsSignInToDev(t *testing.T) {
	eachClient(t, func(t *testing.T, major string) {
		dir, db, addr := t.TempDir(), harness.NewDatabase(t, harness.SQLite, schema), testbed.FreeAddr(t)
		harness.Must(t, os.WriteFile(filepath.Join(dir, "postern.yaml"), []byte("version: 1\n"+services), 0o600))
		cmd := exec.Command(harness.Binary(t, "postern"), "dev", "--listen", addr, "--json")
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "READER_DSN=" + db.Reader, "WRITER_DSN=" + db.Writer}
		url := "http://" + addr + "/write/mcp"
		testbed.StartProcess(t, cmd).AwaitOutput(t, `"token"`)

		developer := newPerson(t, "developer")
		app := startApp(t, major, harness.AppOptions{URL: url}, func(link string) string {
			developer.Open(link)
			developer.Press("Sign in")
			return developer.answer("Allow")
		})
		app.Call(t, "shop_pay", `{}`).Succeeded(t, signedIn...)
		db.Want(t, "SELECT * FROM effects", "pay|developer")
	})
}
