package faults

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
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

// Edition is a version of the catalog.
type Edition int

// The editions.
const (
	Original Edition = iota
	// Reworded changes no behaviour.
	Reworded
	// OtherDefault fills Millis in with another number.
	OtherDefault
	// Stricter refuses the longest Millis, reads a claim, and has another `duplicates`.
	Stricter
	// Editions is how many there are.
	Editions
)

// Replica is one postern-write process, built with the tag `faults`. It has its own copy of the catalog.
type Replica struct {
	*harness.Server
	cluster                         *Cluster
	faultDir, catalogDir, pagesAddr string
	edition                         atomic.Int32
}

// Start adds a replica that has these variables too, and waits until it is ready.
func (c *Cluster) Start(t testing.TB, env ...string) *Replica {
	t.Helper()
	r := &Replica{cluster: c, faultDir: t.TempDir(), catalogDir: t.TempDir(), pagesAddr: testbed.FreeAddr(t)}
	harness.Must(t, os.CopyFS(r.catalogDir, os.DirFS(c.Dir)))
	role := c.Faulty(t, append([]string{"POSTERN_FAULT_DIR=" + r.faultDir, "PAGES=" + r.pagesAddr}, env...)...)
	role.Args = r.CatalogFlag()
	r.Server = role.Start(t)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas = append(c.replicas, r)
	return r
}

// CatalogFlag names the replica's catalog to a command.
func (r *Replica) CatalogFlag() []string {
	return []string{"-c", filepath.Join(r.catalogDir, "postern.yaml")}
}

// Edition is the one that the replica serves.
func (r *Replica) Edition() Edition { return Edition(r.edition.Load()) }

// Edit changes this replica's catalog alone, and waits until it has reloaded.
func (r *Replica) Edit(t testing.TB, edition Edition) {
	t.Helper()
	r.cluster.edited = true
	harness.Must(t, os.WriteFile(filepath.Join(r.catalogDir, "services.yaml"), []byte(r.cluster.services(t, edition)), 0o600))
	r.Signal(syscall.SIGHUP)
	r.Await(t, "the reload", func() bool {
		return strings.Contains(string(r.client(Callers[0]).List().Body), fmt.Sprint("in the words of edition ", edition))
	})
	r.edition.Store(int32(edition))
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
