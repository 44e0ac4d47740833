package catalog

import (
	"slices"
	"strings"

	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
	"github.com/postern-mcp/postern/internal/text/suggest"
)

// Waiver is the author's reason to leave a warning as it is.
type Waiver struct {
	Rule, Reason string
	// At is the rule's name in the file. The tools that share a default or an anchor share it too.
	At *yamldoc.Node
}

// Written is a tool, a service or a whole catalog as its author wrote it, for the linter.
type Written struct {
	// Key is its name in the file, and Keys what stands under that, with any defaults.
	Key, Keys *yamldoc.Node
	Waivers   []Waiver
	// Within is the service of a tool, and the catalog of a service.
	Within *Written
}

// Waiver returns the nearest waiver of a rule, or nil.
func (w *Written) Waiver(name string) *Waiver {
	for ; w != nil; w = w.Within {
		if at := slices.IndexFunc(w.Waivers, func(waiver Waiver) bool { return waiver.Rule == name }); at >= 0 {
			return &w.Waivers[at]
		}
	}
	return nil
}

// Written returns the step's keys.
func (s *Step) Written() *yamldoc.Node { return s.declared }

// Waived is a warning of the loader's that the catalog waives.
type Waived struct {
	Problem
	By *Waiver
}

func (l *loader) warn(of *Written, name string, warning Problem) {
	warning.Rule = name
	if waiver := of.Waiver(name); waiver != nil {
		l.catalog.Waived = append(l.catalog.Waived, Waived{warning, waiver})
	} else {
		l.catalog.Warnings = append(l.catalog.Warnings, warning)
	}
}

func loadWritten(key, keys *yamldoc.Node, within *Written) *Written {
	w := &Written{Key: key, Keys: keys, Within: within}
	waive := keys.Get("waive")
	if !waive.IsMapping() && !waive.IsEmpty() {
		waive.Breaks(rule.BadWaiver, "a waiver needs its reason; write waive: {rule-name: why the rule does not apply here}")
		return w
	}
	for _, entry := range waive.Entries() {
		reason := strings.TrimSpace(entry.Value.RawText())
		switch waivable := slices.Concat(rule.Warnings, rule.Notes, rule.LiveWarnings); {
		case slices.Contains(rule.Errors, entry.Name) || entry.Name == rule.UnusedWaiver:
			entry.Key.Breaks(rule.BadWaiver, "`%s` cannot be waived; remove the waiver, and correct what the rule finds", entry.Name)
		case !slices.Contains(waivable, entry.Name):
			fix := "use the name that `postern check` prints in [ ]"
			if nearest, ok := suggest.Nearest(entry.Name, waivable); ok {
				fix = "did you mean `" + nearest + "`?"
			}
			entry.Key.Breaks(rule.BadWaiver, "no warning is named `%s`; %s", entry.Name, fix)
		case !entry.Value.IsText() || reason == "":
			entry.Key.Breaks(rule.BadWaiver, "this waiver gives no reason; tell the next reader why `%s` does not apply here", entry.Name)
		default:
			w.Waivers = append(w.Waivers, Waiver{Rule: entry.Name, Reason: reason, At: entry.Key})
		}
	}
	return w
}

// withoutNotes is what a tool's digest covers: neither a waiver nor `imported` changes anything that was approved.
func withoutNotes(n *yamldoc.Node) *yamldoc.Node {
	return n.Without(func(e yamldoc.Entry) bool { return e.Name == "waive" || e.Name == "imported" })
}
