package writeserver

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/catalog"
)

// edit is a set of changes to testdata/simulation.yaml.
type edit uint

const (
	messageReadsEmail edit = 1 << iota
	reworded
	respaced
	narrowed
	shortened
	neverSuspects
	otherDefault
	addedArgument
	readsToken
	readsTenant
	requiresProof
	readsCustomer
	otherPath
)

// edits has each one's old texts, and after each the new.
var edits = []struct {
	edit
	name   string
	oldNew []string
}{
	{messageReadsEmail, "a message reads the email", []string{"message: Refused.", `message: "Refused for ${caller.email}."`}},
	{reworded, "use_when and the summary are reworded", []string{"use_when: Asked.", "use_when: Told.", "summary: Change it.", "summary: Alter it."}},
	{respaced, "a budget's sum is respaced", []string{"args.amount*10", "(args.amount * 10)"}},
	{narrowed, "duplicates is narrowed", []string{"{window: 1000ms}", "{window: 1s, args: [thing]}"}},
	{shortened, "duplicates is shortened", []string{"{window: 1000ms}", "{window: 100ms}"}},
	{neverSuspects, "duplicates is turned off", []string{"{window: 1000ms}", "false"}},
	{otherDefault, "a default changes", []string{"default: 1}", "default: 2}"}},
	{addedArgument, "an argument is added", []string{"# rush", "rush", "'no rush'", "args.rush"}},
	{readsToken, "a step reads the groups and jti", []string{"'no groups'", "caller.groups", "'no jti'", "caller.claims.jti"}},
	{readsTenant, "a step reads a claim", []string{"'no tenant'", "caller.claims.?tenant.orValue(null)"}},
	{requiresProof, "a proof is required", []string{"requires: none", "requires: identity"}},
	{readsCustomer, "a step reads the proof", []string{"'no customer'", "proof.customer"}},
	{otherPath, "the write goes elsewhere", []string{"path: /changes,", "path: /moves,", "INTO changes", "INTO moves"}},
}

func (e edit) String() string {
	var names []string
	for _, one := range edits {
		if e.has(one.edit) {
			names = append(names, one.name)
		}
	}
	return fmt.Sprintf("%q", names)
}

func (e edit) has(one edit) bool { return e&one != 0 }

// toggle makes an edit, or undoes it.
func (e edit) toggle(one edit) edit {
	if e ^= one; e.has(readsCustomer) {
		return e | requiresProof
	}
	return e
}

// starts is the catalogs that a schedule begins with. Its other versions are one edit away.
var starts = []edit{0, 0, readsToken, readsTenant, requiresProof, readsTenant | requiresProof | readsCustomer}

func someVersions(d *rand.Rand, of *catalog.Tool) []edit {
	versions := []edit{pick(d, starts...)}
	for range pick(d, 0, 1, 1, 2) {
		versions = append(versions, versions[0].toggle(pick(d, edits...).edit))
	}
	if slices.ContainsFunc(of.Budgets, func(b catalog.Budget) bool { return b.Sum != nil }) {
		versions = append(versions, versions[0].toggle(respaced))
	}
	return versions
}

// catalogs has the write tools of each version, by name.
type catalogs map[edit]map[string]*catalog.Tool

// loaded is kept for all tests, as loading it takes longer than hundreds of schedules.
var loaded = catalogs{}

func simulationCatalogs(t *testing.T) catalogs {
	original, err := os.ReadFile("testdata/simulation.yaml")
	must(t, err)
	file := filepath.Join(t.TempDir(), "postern.yaml")
	load := func(version edit) {
		if loaded[version] != nil {
			return
		}
		text := string(original)
		for _, e := range edits {
			for i := 0; i < len(e.oldNew) && version.has(e.edit); i += 2 {
				if !strings.Contains(text, e.oldNew[i]) {
					t.Fatalf("the catalog has no %q to edit", e.oldNew[i])
				}
				text = strings.ReplaceAll(text, e.oldNew[i], e.oldNew[i+1])
			}
		}
		must(t, os.WriteFile(file, []byte(text), 0o600))
		c, err := catalog.Load(catalog.Source{File: file})
		must(t, err)
		loaded[version] = map[string]*catalog.Tool{}
		for _, t := range c.WriteTools() {
			loaded[version][t.Name] = t
		}
	}
	for _, start := range starts {
		load(start)
		for _, e := range edits {
			load(start.toggle(e.edit))
		}
	}
	return loaded
}

// maybeReload gives some replica another version, so that replicas often disagree.
func (w *world) maybeReload(d *rand.Rand) {
	if r, version := pick(d, w.replicas...), pick(d, w.versions...); version != r.version {
		w.note("%s reloads: %s", r.name, version)
		r.load(version)
	}
}
