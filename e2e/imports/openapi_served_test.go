package imports

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// served is an import that both servers run as it was printed.
type served struct {
	read, write    harness.Client
	catalog, notes string
}

// serveImport imports as the service api, and gives each of its variables the secret.
func serveImport(t *testing.T, secret string, edit func(catalog string) string, args ...string) served {
	t.Helper()
	d := harness.Deploy(t, harness.Options{Services: "services: {}", AuditStore: "sqlite:" + filepath.Join(t.TempDir(), "audit.db")})
	imported := d.Postern(t, append([]string{"import", "openapi", "--all", "--service", "api"}, args...)...)
	s := served{catalog: imported.Succeeded(t), notes: imported.Stderr}
	if edit != nil {
		s.catalog = edit(s.catalog)
	}
	d.WriteFile(t, "services.yaml", s.catalog)
	author := harness.Identity{Subject: "author", Scopes: []string{"api:read"}}
	for _, name := range harness.JSON(d.Postern(t, append([]string{"import", "openapi", "--json", "--filter", "write", "--service", "api"}, args...)...).Succeeded(t)).Get("tools").Column("name") {
		author.Scopes = append(author.Scopes, "api:"+name)
	}
	for _, variable := range regexp.MustCompile(`env: (API_\w+)`).FindAllStringSubmatch(s.catalog, -1) {
		d.Read.Env, d.Write.Env = append(d.Read.Env, variable[1]+"="+secret), append(d.Write.Env, variable[1]+"="+secret)
	}
	s.read, s.write = d.Read.Start(t).As(t, author), d.Write.Start(t).As(t, author)
	return s
}
