package login

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const devAccounts = `login:
  accounts:
    directory:
      issuer: {env: ISSUER}
      client: {id: {env: CLIENT_ID}, secret: {env: CLIENT_SECRET}}
      scopes: {read: [openid]}
      parameters: {prompt: consent}
services:
  directory:
    type: http
    url: {env: ISSUER}
    credentials:
      me: {account: directory}
    read:
      whoami:
        does: Says who the user is in the directory.
        credential: me
        http: {path: /me}
        returns: {fields: [sub]}
`

func TestAnAccountThatIsConnectedUnderDevOutlivesIt(t *testing.T) {
	t.Parallel()
	dir, addr := t.TempDir(), testbed.FreeAddr(t)
	provider := harness.StartProviderWith(t, harness.ProviderOptions{RotateRefreshTokens: true})
	redirectURI := "http://" + addr + "/login/accounts/directory/callback"
	id, secret := provider.Register(t, redirectURI)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "postern.yaml"), []byte(devAccounts), 0o600))
	postern := func(args ...string) *exec.Cmd {
		cmd := exec.Command(harness.Binary(t, "postern"), args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "ISSUER=" + provider.URL, "CLIENT_ID=" + id, "CLIENT_SECRET=" + secret}
		return cmd
	}
	whoami := func() harness.JSON {
		answer, _ := postern("call", "directory_whoami", "--json").Output() // A tool's error is in the answer.
		return harness.JSON(strings.TrimSpace(string(answer)))
	}
	dev := testbed.StartProcess(t, postern("dev", "--listen", addr))
	dev.AwaitOutput(t, redirectURI)

	developer := newPerson(t, "ana")
	developer.Open(whoami().Get("error").Get("details").Get("url").Text())
	developer.Press("Sign in")
	developer.Press("Continue to directory")
	developer.SignIn(developer.URL(), developer.name)
	developer.WantText("directory is connected for reading")
	dev.Kill(t)
	whoami().Want(t, "sub", `"ana"`)

	testbed.StartProcess(t, postern("dev", "--listen", addr)).AwaitOutput(t, redirectURI)
	developer.Open("http://" + addr + "/login/accounts")
	developer.Press("Disconnect")
	whoami().Get("error").Want(t, "code", `"connection_required"`)
}
