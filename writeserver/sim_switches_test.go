//go:build !faults

package writeserver

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/fault"
)

func TestANormalBuildHasNoSwitches(t *testing.T) {
	t.Setenv("POSTERN_BUGS", string(fault.NoChainCheck+","+fault.EffectBeforeIntent))
	if seen := simulate(t, 1, 200); seen["an intent that only the chain refused"] == 0 {
		t.Error("the chain's check refused nothing")
	}
	// With no imports, the package can read no variable and send no signal.
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Imports}}", "../internal/testing/fault").Output()
	if got := strings.TrimSpace(string(out)); got != "[]" || err != nil {
		t.Errorf("the package fault imports %s, %v; want nothing", got, err)
	}
}
