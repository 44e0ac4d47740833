package testbed

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The login of a GiteaServer's administrator.
const (
	GiteaAdmin    = "site-admin"
	GiteaPassword = "gitea-password-1"
)

// GiteaServer is a real HTTP API and OAuth provider.
type GiteaServer struct {
	// URL has no last slash. The API is under /api/v1.
	URL string
	// Token is the administrator's, with every scope.
	Token string
}

const giteaSettings = `[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %s
ROOT_URL = %s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = %s
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
%s`

// Gitea starts a server that has only its administrator.
func Gitea(t testing.TB) *GiteaServer {
	t.Helper()
	return GiteaWith(t, "")
}

// GiteaWith is Gitea with more sections of app.ini.
func GiteaWith(t testing.TB, sections string) *GiteaServer {
	t.Helper()
	installed := Program(t, "gitea", "install gitea from conda-forge, as `make test` does")
	git := Program(t, "git", "install the Debian package git")
	dir, addr := serverDir(t), FreeAddr(t)
	s := &GiteaServer{URL: "http://" + addr}

	// Gitea refuses to run as root, and no other user may reach root's cache.
	program, err := os.ReadFile(installed)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "gitea"), program, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, giteaSettings, portOf(addr), s.URL, filepath.Join(dir, "gitea.db"), sections), 0o600))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(dir, "gitea"), append([]string{"-c", filepath.Join(dir, "app.ini")}, args...)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "USER=gitea", "GITEA_WORK_DIR=" + dir, "PATH=" + filepath.Dir(git) + ":/usr/bin:/bin"}
		must(t, dropRoot(cmd, dir))
		return cmd
	}
	output(t, command("migrate"))
	output(t, command("admin", "user", "create", "--admin", "--username", GiteaAdmin, "--password", GiteaPassword,
		"--email", GiteaAdmin+"@example.com", "--must-change-password=false"))
	s.Token = output(t, command("admin", "user", "generate-access-token", "-u", GiteaAdmin, "-t", "tests", "--scopes", "all", "--raw"))
	StartProcess(t, command("web")).Await(t, "an answer from Gitea", func() bool {
		response, err := http.Get(s.URL + "/api/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return s
}

// API sends JSON to a path under /api/v1 as the administrator, and returns the body of a 2xx.
func (s *GiteaServer) API(t testing.TB, method, path, body string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL+"/api/v1"+path, strings.NewReader(body))
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+s.Token)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return string(reply)
}

// AddUser creates an ordinary account, whose password is GiteaPassword.
func (s *GiteaServer) AddUser(t testing.TB, name string) {
	t.Helper()
	s.API(t, http.MethodPost, "/admin/users",
		fmt.Sprintf(`{"username":%q,"email":"%[1]s@example.com","password":%q,"must_change_password":false}`, name, GiteaPassword))
}
