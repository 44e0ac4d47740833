package e2e

import (
	"os"
	"os/exec"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestTheDemoNeedsNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	working, home, temporary := t.TempDir(), t.TempDir(), t.TempDir()
	demo := exec.Command(harness.Binary(t, "postern"), "demo", "--once")
	demo.Dir = working
	demo.Env = []string{"HOME=" + home, "TMPDIR=" + temporary}

	wantText(t, harness.Run(t, demo).Succeeded(t), "invalid_arguments", "deduplicated")
	for _, dir := range []string{working, home, temporary} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("the demo left %v in %s (error %v)", left, dir, err)
		}
	}
}
