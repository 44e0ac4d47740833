package readserver_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/postern-mcp/postern/"

func TestImportsPointOneWay(t *testing.T) {
	for pkg, forbidden := range map[string][]string{
		"cmd/postern-read":  {module + "writeserver", module + "internal/chain", module + "internal/server/redisconn", "github.com/redis/", "github.com/alicebob/", module + "auth/login", module + "loginserver"},
		"cmd/postern-write": {module + "auth/login", module + "loginserver"},
		"cmd/postern-login": {
			module + "writeserver", module + "readserver", module + "internal/chain", module + "internal/engine",
			"github.com/jackc/", "github.com/go-sql-driver/", "modernc.org/", "github.com/alicebob/",
		},
		"tool":       {module},
		"auth":       {module + "internal/catalog", module + "audit"},
		"auth/login": {module + "internal/catalog", module + "audit"},
		"audit":      {module + "internal/catalog", module + "auth"},
	} {
		for _, imported := range linkedBy(t, pkg) {
			for _, prefix := range forbidden {
				if strings.HasPrefix(imported, prefix) {
					t.Errorf("%s links %s", pkg, imported)
				}
			}
		}
	}
}

// Each backend keeps what changes it in a package whose name ends in "write".
func TestTheReadServerLinksNoWriter(t *testing.T) {
	writers := func(pkg string) []string {
		return slices.DeleteFunc(linkedBy(t, pkg), func(imported string) bool {
			return !strings.HasPrefix(imported, module+"internal/backend/") || !strings.HasSuffix(imported, "write")
		})
	}
	if got := writers("cmd/postern-write"); len(got) != 3 {
		t.Errorf("the write server links %q, want the writers of SQL, HTTP and MCP", got)
	}
	for _, pkg := range []string{"cmd/postern-read", "readserver"} {
		if got := writers(pkg); len(got) > 0 {
			t.Errorf("%s links %q", pkg, got)
		}
	}
}

func linkedBy(t *testing.T, pkg string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Deps "\n"}}`, module+pkg).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "fmt\n") {
		t.Fatalf("listing the imports of %s: %v: %s", pkg, err, out)
	}
	return strings.Fields(string(out))
}
