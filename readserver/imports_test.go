package readserver_test

import (
	"os/exec"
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
		out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{join .Deps "\n"}}`, module+pkg).CombinedOutput()
		if err != nil || !strings.Contains(string(out), "fmt\n") {
			t.Fatalf("listing the imports of %s: %v: %s", pkg, err, out)
		}
		for imported := range strings.FieldsSeq(string(out)) {
			for _, prefix := range forbidden {
				if strings.HasPrefix(imported, prefix) {
					t.Errorf("%s links %s", pkg, imported)
				}
			}
		}
	}
}
