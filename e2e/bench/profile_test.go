//go:build bench

package bench

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var profiledBinaries = testbed.Shared(&harness.Suite, func(t testing.TB) string {
	dir := t.TempDir()
	build(t, fromRoot("."), "profile", dir, "./cmd/postern-read", "./cmd/postern-write")
	return dir
})

// profile saves the profiles of a round that counts toward no figure.
func (s *side) profile(t *testing.T) {
	dir, length := fromRoot(*profiles), math.Ceil(*seconds)
	harness.Must(t, os.MkdirAll(dir, 0o750))
	name := path.Base(t.Name()) + "-" + strings.NewReplacer(", ", "-", ",", "", " ", "-").Replace(strings.ToLower(s.name))
	var fetches sync.WaitGroup
	defer fetches.Wait()
	for kind, page := range map[string]string{"cpu": "profile", "allocs": "allocs"} {
		fetches.Go(func() {
			from := fmt.Sprintf("http://%s/debug/pprof/%s?seconds=%.0f", s.pprof, page, length)
			if err := download(from, filepath.Join(dir, name+"."+kind+".prof")); err != nil {
				t.Error(err)
			}
		})
	}
	t.Logf("%s: profiled %d calls", filepath.Join(*profiles, name+".{cpu,allocs}.prof"), len(s.load(t, time.Duration(length)*time.Second)))
}

func download(url, file string) error {
	reply, err := http.Get(url)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, reply.Status, body)
	}
	return os.WriteFile(file, body, 0o600)
}
