package lint

import (
	"cmp"
	"slices"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// Findings returns all that was found, in reading order.
func (r *Report) Findings() []finding.Finding {
	all := slices.Clone(r.found)
	for _, part := range r.parts() {
		for _, waiver := range part.Waivers {
			if !r.used[waiver.At] && (r.allLive || !slices.Contains(rule.LiveWarnings, waiver.Rule)) {
				all = append(all, newFinding(finding.Warning, rule.UnusedWaiver, waiver.At,
					"remove it, or move it to the tool, service or catalog that the warning is about",
					"nothing here trips `"+waiver.Rule+"`, so this waiver would only hide a later mistake"))
			}
		}
	}
	return finding.Sorted(all)
}

// AddLive takes in what a live check found. A warning may be waived by whatever holds its place.
func (r *Report) AddLive(findings []finding.Finding) {
	r.allLive = len(finding.Of(finding.Unchecked, findings)) == 0
	type spot struct {
		rule, file   string
		line, column int
	}
	nearest := map[spot]*catalog.Waiver{}
	for _, part := range r.parts() {
		for i, waiver := range part.Waivers {
			if part.Within == nil || !slices.Contains(rule.LiveWarnings, waiver.Rule) {
				continue
			}
			for _, n := range slices.AppendSeq(slices.Collect(part.Key.All()), part.Keys.All()) {
				p := n.Problem("")
				nearest[spot{waiver.Rule, p.File, p.Line, p.Column}] = &part.Waivers[i]
			}
		}
	}
	for _, f := range findings {
		var waiver *catalog.Waiver
		if f.Level == finding.Warning {
			waiver = cmp.Or(nearest[spot{f.Rule, f.File, f.Line, f.Column}], r.Catalog.Written.Waiver(f.Rule))
		}
		r.add(f, waiver)
	}
}

// parts lists all that can have waivers, each before what is inside it.
func (r *Report) parts() []*catalog.Written {
	if r.Catalog == nil {
		return nil
	}
	parts := []*catalog.Written{r.Catalog.Written}
	for _, s := range r.Catalog.Services {
		parts = append(parts, s.Written)
		for _, t := range s.Tools {
			parts = append(parts, t.Written)
		}
	}
	return parts
}
