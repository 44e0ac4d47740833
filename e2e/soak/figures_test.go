//go:build soak

package soak_test

import (
	"slices"
	"testing"

	"github.com/postern-mcp/postern/e2e/faults"
)

// wantEachToHaveComeUp prints the second table of the soak in docs/fault-tests.md, and fails on a count of none.
func wantEachToHaveComeUp(t *testing.T, h faults.History) {
	byTrace, erasures, erasedRecords := map[string]faults.Answer{}, map[string][]faults.Erasure{}, 0
	for _, a := range h.Answers {
		byTrace[a.Trace] = a
	}
	for _, e := range h.Erasures {
		erasures[e.Customer], erasedRecords = append(erasures[e.Customer], e), erasedRecords+e.Records
	}
	type trail = faults.Trail
	type answer = faults.Answer
	count := func(trails map[string]trail, fits func(trail) bool) (n int) {
		for _, o := range trails {
			if fits(o) {
				n++
			}
		}
		return n
	}
	requests := func(status string) int { return count(h.Requests, func(r trail) bool { return r.Has(status) }) }
	tasks := func(fits func(trail) bool) int {
		return count(h.Operations, func(o trail) bool { return byTrace[o[0].Trace].Call.Backend.IsTask() && fits(o) })
	}
	answers := func(fits func(answer) bool) (n int) {
		for _, a := range h.Answers {
			if fits(a) {
				n++
			}
		}
		return n
	}
	// retries counts those that were answered with an earlier success.
	retries := func(fits func(first, retry answer) bool) int {
		return answers(func(a answer) bool {
			return (a.Deduplicated || a.Code == "duplicate_suspected") && fits(byTrace[h.Operations[a.Operation].Last().Trace], a)
		})
	}

	for _, figure := range []struct {
		what  string
		count int
	}{
		{"calls that got `busy` or `in_progress`", answers(func(a answer) bool { return a.Code == "busy" || a.Code == "in_progress" })},
		{"outcomes that were unknown for a time", count(h.Operations, func(o trail) bool { return o.Has("unknown") })},
		{"writes run by an approval", count(h.Operations, func(o trail) bool { return o[0].Request != "" })},
		{"requests denied", requests("denied")},
		{"requests withdrawn", requests("withdrawn")},
		{"tasks that succeeded", tasks(func(o trail) bool { return o.Has(faults.Succeeded) })},
		{"tasks that were undone", tasks(func(o trail) bool { return o.Has("undone") })},
		{"tasks that were partly done for a time", tasks(func(o trail) bool { return o.Has("partly_done") })},
		{"calls refused by a pause", answers(func(a answer) bool { return a.Code == "paused" && a.Operation == "" })},
		{"tasks stopped partway by a pause", answers(func(a answer) bool { return a.Code == "paused" && a.Operation != "" })},
		{"resends held back by a pause", count(h.Operations, func(o trail) bool {
			resent := slices.IndexFunc(o, func(r faults.Record) bool { return r.State.Resends > 0 })
			for i, p := range h.Pauses {
				if resent > 0 && p.Kind == "tool" && o[resent-1].Seq < h.PauseRecords[2*i].Seq && h.PauseRecords[2*i+1].Seq < o[resent].Seq {
					return true
				}
			}
			return false
		})},
		{"records erased", erasedRecords},
		{"retries caught after their customer was erased", retries(func(_, retry answer) bool {
			return slices.ContainsFunc(erasures[retry.Call.Customer], func(e faults.Erasure) bool {
				return h.Operations[retry.Operation].Last().Seq <= e.Through && retry.Sent.After(e.Ended)
			})
		})},
		{"retries caught under another edition of the catalog", retries(func(first, retry answer) bool { return first.Edition != retry.Edition })},
	} {
		if t.Logf("| %s | %d |", figure.what, figure.count); figure.count == 0 {
			t.Errorf("there were no %s", figure.what)
		}
	}
}
