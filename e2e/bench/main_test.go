//go:build bench

// Package bench measures Postern's binaries beside MCP Toolbox, plain mcp-go and
// themselves. `make bench` runs it, and docs/performance.md gives the method.
package bench

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const callers = 32

var (
	chosen   = flag.String("cases", "row,rows,http,upstream,reads,account,write,writes,trips,gated,https,distance,tools,list,chain,approve,login,pages,commands", "the cases to run")
	rounds   = flag.Int("rounds", 5, "how many rounds each server runs in a case")
	seconds  = flag.Float64("seconds", 1.5, "the length of a round")
	records  = flag.Int("records", 1_000_000, "how many records the long chain starts with")
	profiles = flag.String("profile", "", "a folder for CPU and allocation profiles of Postern, from one more round")
	publish  = flag.Bool("publish", false, "also write the tables into docs/performance.md")
)

var cases = map[string]func(*testing.T, *world, *report){
	"row":      readOneRow,
	"rows":     readTwentyRows,
	"http":     readOverHTTP,
	"upstream": readThroughUpstream,
	"reads":    readEveryWay,
	"account":  readUnderAccounts,
	"write":    writeBesideToolbox,
	"writes":   writeEveryWay,
	"trips":    countRoundTrips,
	"gated":    writeThroughGates,
	"https":    writeOverHTTPS,
	"distance": writeAtADistance,
	"tools":    callAmongManyTools,
	"list":     listManyTools,
	"chain":    writeToLongChain,
	"approve":  approveToEffect,
	"commands": timeCommands,
	"login":    visitLogin,
	"pages":    visitPages,
}

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

func TestBench(t *testing.T) {
	names := strings.Split(*chosen, ",")
	for _, name := range names {
		if cases[name] == nil {
			t.Fatalf("there is no case %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(cases)), ","))
		}
	}
	if *rounds < 1 || *seconds <= 0 {
		t.Fatal("-rounds and -seconds must be above zero")
	}
	if *records < 2 || *records%2 != 0 {
		t.Fatal("-records must be even and above zero, as a write leaves two")
	}
	if _, err := os.Stat("/proc/self/schedstat"); err != nil {
		t.Fatal("the benchmark reads CPU time and memory from /proc, so it needs Linux: ", err)
	}
	// The callers share the cores with what they measure.
	debug.SetGCPercent(400)

	// Compile first, so that an edit during the run changes nothing that it measures.
	harness.Binary(t, "postern")
	if slices.Contains(names, "list") {
		plainBinary(t)
	}
	if *profiles != "" {
		profiledBinaries(t)
	}

	w := newWorld(t)
	r := &report{setting: w.describe(t)}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { cases[name](t, w, r) })
	}
	fmt.Printf("\n%s\n%s", r, &r.missed)
	if *publish && !t.Failed() {
		r.replaceIn(t, fromRoot("docs/performance.md"))
	}
}

// fromRoot starts a relative path from the repository's root, where `make` runs.
func fromRoot(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join("..", "..", path)
}
