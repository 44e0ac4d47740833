package conformance

import (
	_ "embed"
	"path/filepath"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

//go:embed testdata/read.yaml
var readServices string

// startRead starts postern-read, and returns the URL of a proxy that signs in for the suite.
func startRead(t *testing.T) string {
	d := harness.Deploy(t, harness.Options{
		Services: readServices,
		// Only a write server would use these.
		RedisURL: "unused", AuditStore: "sqlite:" + filepath.Join(t.TempDir(), "audit.db"),
	})
	proxy, path := signingIn(t, d.Read, "test:read")
	return serve(t, proxy) + path
}
