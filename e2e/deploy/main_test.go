// Package deploy tests the files of deploy/ without a container engine: it runs
// the real servers from the Compose file's catalog, SQL and environment.
package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

func path(t *testing.T, name string) string {
	t.Helper()
	absolute, err := filepath.Abs(filepath.Join("..", "..", "deploy", name))
	harness.Must(t, err)
	return absolute
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(text)
}

type service struct {
	Command, Ports, Networks, Volumes []string
	Environment                       map[string]string
	NetworkMode                       string `yaml:"network_mode"`
}

// composeServices reads compose.yaml, with the passwords that make-passwords chooses.
func composeServices(t *testing.T) map[string]service {
	t.Helper()
	text, dir := readFile(t, path(t, "compose.yaml")), t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(dir, "compose.yaml"), []byte(text), 0o600))
	cmd := exec.Command(path(t, "compose/make-passwords"))
	cmd.Dir = dir
	harness.Run(t, cmd).Succeeded(t)
	for line := range strings.Lines(readFile(t, filepath.Join(dir, ".env"))) {
		name, password, _ := strings.Cut(strings.TrimSpace(line), "=")
		text = regexp.MustCompile(`\$\{`+name+`(:\?[^}]*)?\}`).ReplaceAllLiteralString(text, password)
	}
	if _, unset, found := strings.Cut(text, "${"); found {
		t.Fatalf("make-passwords does not set %.20s", unset)
	}
	var file struct{ Services map[string]service }
	harness.Must(t, yaml.Unmarshal([]byte(text), &file))
	return file.Services
}

// newPostgres runs init.sql as the container does. The server is the test's own,
// since roles belong to a whole server, and it asks those roles for their passwords.
func newPostgres(t *testing.T, container service) *testbed.PostgresServer {
	t.Helper()
	server := testbed.Postgres(t)
	var script strings.Builder
	for name, value := range container.Environment {
		fmt.Fprintf(&script, "\\setenv %s %s\n", name, value)
	}
	server.Exec(t, "postgres", script.String()+`\i '`+path(t, "compose/init.sql")+"'\n")

	rules := "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	harness.Must(t, os.WriteFile(server.Query(t, "postgres", "SHOW hba_file"), []byte(rules), 0o600))
	server.Stop(t)
	server.Start(t)
	return server
}
