// Package lint says where a catalog would make a model choose, fill or read a
// tool badly. docs/reference/designing-tools.md shows each rule, and is tested against them.
//
// A rule stays silent when in doubt, and takes time in proportion to the catalog.
package lint

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
	"github.com/postern-mcp/postern/internal/config/yamldoc"
)

// Report is what is wrong with one catalog.
type Report struct {
	// Catalog is nil if it does not load. Then only its errors are known.
	Catalog *catalog.Catalog

	found []finding.Finding
	// used holds the place of each waiver that has silenced something.
	used map[*yamldoc.Node]bool
	// allLive is set once a live check has left nothing unchecked.
	allLive bool
}

// Check loads a catalog as a server would, and tries every rule on it.
func Check(source catalog.Source) *Report {
	c, err := catalog.Load(source)
	r := &Report{Catalog: c, used: map[*yamldoc.Node]bool{}}
	if err != nil {
		problems, ok := errors.AsType[catalog.Problems](err)
		if !ok {
			problems = catalog.Problems{{File: source.File, Message: err.Error()}}
		}
		for _, problem := range problems {
			r.add(fromLoader(finding.Error, problem), nil)
		}
		return r
	}
	for _, warning := range c.Warnings {
		r.add(fromLoader(finding.Warning, warning), nil)
	}
	for _, waived := range c.Waived {
		r.add(fromLoader(finding.Warning, waived.Problem), waived.By)
	}
	r.lint()
	return r
}

func (r *Report) lint() {
	names := namesIn(r.Catalog)
	r.checkServers()
	r.checkCallers()
	r.checkGrants()
	r.checkAccounts()
	r.checkPrompts()
	r.checkAlike(r.Catalog.ReadTools())
	r.checkAlike(r.Catalog.WriteTools())
	for _, s := range r.Catalog.Services {
		r.checkServiceSize(s)
		r.checkTableShaped(s)
		r.checkWriteCredentials(s)
		r.checkExchanges(s)
		r.checkRedactedHeaders(s)
		r.checkMentions(s.Written, serviceProse(s), names)
		for _, t := range s.Tools {
			r.checkToolSize(t)
			r.checkGeneric(t)
			r.checkUseWhen(t)
			r.checkMentions(t.Written, toolProse(t), names)
			r.checkArguments(t)
			r.checkResult(t)
			r.checkMessages(t, names)
			r.checkGates(t)
			r.checkBudgets(t)
			r.checkSideEffects(t)
			r.checkExpressions(t)
			r.checkSuccessRule(t)
			r.checkUndos(t)
			r.noteNumberedLists(t)
			r.noteSetValue(t)
		}
	}
}

// warn notes a warning, which the tool, service or catalog that it concerns may waive.
func (r *Report) warn(of *catalog.Written, name string, at *yamldoc.Node, fix, why string, a ...any) {
	r.add(newFinding(finding.Warning, name, at, fix, fmt.Sprintf(why, a...)), of.Waiver(name))
}

// note is warn for what cannot be judged from the catalog alone.
func (r *Report) note(of *catalog.Written, name string, at *yamldoc.Node, fix, why string) {
	r.add(newFinding(finding.Unchecked, name, at, fix, why), of.Waiver(name))
}

func (r *Report) add(f finding.Finding, waiver *catalog.Waiver) {
	if waiver != nil {
		f.Level, f.Reason, r.used[waiver.At] = finding.Waived, waiver.Reason, true
	}
	r.found = append(r.found, f)
}

func newFinding(level finding.Level, name string, at *yamldoc.Node, fix, why string) finding.Finding {
	p := at.Problem("%s", why)
	return finding.Finding{Rule: name, Level: level, File: p.File, Line: p.Line, Column: p.Column, Why: p.Message, Fix: fix}
}

// fromLoader takes apart a message, which reads "what is wrong; how to fix it".
func fromLoader(level finding.Level, p catalog.Problem) finding.Finding {
	why, fix := p.Message, "correct it"
	if at := strings.LastIndex(why, "; "); at >= 0 {
		why, fix = why[:at], why[at+len("; "):]
	}
	return finding.Finding{Rule: cmp.Or(p.Rule, rule.Invalid), Level: level, File: p.File, Line: p.Line, Column: p.Column, Why: why, Fix: fix}
}
