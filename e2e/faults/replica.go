package faults

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// Point is a boundary of the write path.
type Point string

// The points, in the order in which a write passes them.
const (
	LookedUp       Point = "looked-up"
	Claimed        Point = "claimed"
	IntentRecorded Point = "intent-recorded"
	EffectBegins   Point = "effect-begins"
	// StepsRun is before an SQL effect's COMMIT, and after any other's reply.
	StepsRun        Point = "steps-run"
	Dispatched      Point = "dispatched"
	OutcomeRecorded Point = "outcome-recorded"
	Released        Point = "released"
)

// Points lists them.
var Points = []Point{LookedUp, Claimed, IntentRecorded, EffectBegins, StepsRun, Dispatched, OutcomeRecorded, Released}

// Replica is one postern-write process, built with the tag `faults`.
type Replica struct {
	*harness.Server
	cluster  *Cluster
	faultDir string
}

// Start adds a replica that has these variables too, and waits until it is ready.
func (c *Cluster) Start(t testing.TB, env ...string) *Replica {
	t.Helper()
	r := &Replica{cluster: c, faultDir: t.TempDir()}
	r.Server = c.Faulty(t, append([]string{"POSTERN_FAULT_DIR=" + r.faultDir}, env...)...).Start(t)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas = append(c.replicas, r)
	return r
}

// Replicas returns those that have not exited, oldest first.
func (c *Cluster) Replicas() []*Replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas = slices.DeleteFunc(c.replicas, func(r *Replica) bool { return r.Exited() })
	return slices.Clone(c.replicas)
}

// KillAt has the replica send itself SIGKILL when it next reaches the point.
// The function that it returns reports whether it has.
func (r *Replica) KillAt(t testing.TB, point Point) (fired func() bool) {
	t.Helper()
	return r.arm(t, "kill-", point)
}

// PauseAt is KillAt with SIGSTOP. SIGCONT resumes the replica.
func (r *Replica) PauseAt(t testing.TB, point Point) (fired func() bool) {
	t.Helper()
	return r.arm(t, "stop-", point)
}

func (r *Replica) arm(t testing.TB, action string, point Point) func() bool {
	t.Helper()
	trigger := filepath.Join(r.faultDir, action+string(point))
	harness.Must(t, os.WriteFile(trigger, nil, 0o600))
	return func() bool {
		_, err := os.Stat(trigger)
		return errors.Is(err, fs.ErrNotExist)
	}
}
