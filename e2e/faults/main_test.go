package faults_test

import (
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testbed"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

func TestMixedCalls(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Replicas: 2, Backends: append([]faults.Backend{faults.Keyed}, faults.AllBackends...)})
	load := c.Load(1, 8)
	defer load.Stop()
	testbed.Eventually(t, "600 answers", func() bool { return c.Answered() >= 600 })
	load.Stop()
	codes := c.Check(t).Codes()
	for _, code := range []string{faults.Succeeded, "rejected", "duplicate_suspected", "key_conflict"} {
		if codes[code] == 0 {
			t.Errorf("no call was answered %s", code)
		}
	}
}
