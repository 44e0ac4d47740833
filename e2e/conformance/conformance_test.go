// Package conformance runs the official MCP conformance suite against
// each server, and holds the outcome against docs/conformance.md.
package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

func TestEachScenarioPassesOrIsListed(t *testing.T) {
	page, err := os.ReadFile("../../docs/conformance.md")
	harness.Must(t, err)
	for server, start := range map[string]func(*testing.T) string{"read": startRead, "write": startWrite} {
		for _, revision := range harness.Revisions {
			t.Run(server+"/"+revision, func(t *testing.T) {
				t.Parallel()
				required, results := runSuite(t, start(t), revision)
				listedFor(string(page), server, revision).compare(t, results)
				if row := countsRow(server, revision, required, results); !strings.Contains(string(page), row) {
					t.Errorf("the page lacks the row %s", row)
				}
			})
		}
	}
}

type check struct{ ID, Status, ErrorMessage string }

type checks []check

// faults counts a warning too, which is a SHOULD that is not met.
func (all checks) faults() checks {
	return slices.DeleteFunc(slices.Clone(all), func(c check) bool { return c.Status != "FAILURE" && c.Status != "WARNING" })
}

// resultFolder is how the suite names a scenario's folder.
var resultFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

// runSuite returns the scenarios that the revision requires, and the checks of all that ran.
func runSuite(t *testing.T, url, revision string) (required []string, results map[string]checks) {
	out := t.TempDir()
	cmd, dir := harness.Conformance(t, "server", "--url", url, "--requirements", revision, "--output-dir", out)
	exit := harness.Run(t, cmd)

	results = map[string]checks{}
	folders, err := os.ReadDir(out)
	harness.Must(t, err)
	for _, folder := range folders {
		var found checks
		decode(t, filepath.Join(out, folder.Name(), "checks.json"), json.Unmarshal, &found)
		results[resultFolder.FindStringSubmatch(folder.Name())[1]] = found
	}
	var requirements struct{ Server []string }
	decode(t, filepath.Join(dir, "requirements", revision+".yaml"), yaml.Unmarshal, &requirements)
	for _, scenario := range requirements.Server {
		if len(results[scenario]) == 0 {
			t.Fatalf("%s did not run:\n%s", scenario, exit.Output())
		}
	}
	return requirements.Server, results
}

func decode(t *testing.T, file string, unmarshal func([]byte, any) error, into any) {
	t.Helper()
	content, err := os.ReadFile(file)
	harness.Must(t, err)
	harness.Must(t, unmarshal(content, into))
}

// list holds each scenario or scenario:check that may fail, and whether it has.
type list map[string]bool

var inBackticks = regexp.MustCompile("`([^`]+)`")

// listedFor reads the rows of the form | `entry`, … | server | revision | why |.
func listedFor(page, server, revision string) list {
	listed := list{}
	names := func(cell, name string) bool { return cell == " "+name+" " || cell == " both " }
	for line := range strings.Lines(page) {
		if cells := strings.Split(line, "|"); len(cells) == 6 && names(cells[2], server) && names(cells[3], revision) {
			for _, entry := range inBackticks.FindAllStringSubmatch(cells[1], -1) {
				listed[entry[1]] = false
			}
		}
	}
	return listed
}

func (l list) compare(t *testing.T, results map[string]checks) {
	for _, scenario := range slices.Sorted(maps.Keys(results)) {
		for _, c := range results[scenario].faults() {
			if !l.excuses(scenario) && !l.excuses(scenario+":"+c.ID) {
				t.Errorf("%s:%s is not listed, and ends in %s: %s", scenario, c.ID, c.Status, c.ErrorMessage)
			}
		}
	}
	for entry, used := range l {
		if !used {
			t.Errorf("%s is listed, and does not fail", entry)
		}
	}
}

func (l list) excuses(entry string) bool {
	_, listed := l[entry]
	if listed {
		l[entry] = true
	}
	return listed
}

func countsRow(server, revision string, required []string, results map[string]checks) string {
	var requiredPassed, othersPassed int
	for scenario, found := range results {
		switch {
		case len(found.faults()) > 0:
		case slices.Contains(required, scenario):
			requiredPassed++
		default:
			othersPassed++
		}
	}
	return fmt.Sprintf("| %s | %s | %d of %d | %d of %d |", server, revision, requiredPassed, len(required), othersPassed, len(results)-len(required))
}
