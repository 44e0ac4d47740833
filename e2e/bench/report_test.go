//go:build bench

package bench

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// report is two Markdown tables: the results, and the figures behind them.
type report struct {
	setting          string
	results, details strings.Builder
	// missed has a line for each target that is missed, and is not published.
	missed strings.Builder
}

type target struct {
	text  string
	meets func(float64) bool
}

var noTarget = target{meets: func(float64) bool { return true }}

func atMost(limit float64) target {
	return target{fmt.Sprint("at most ", limit), func(got float64) bool { return got <= limit }}
}

func atLeast(limit float64) target {
	return target{fmt.Sprint("at least ", limit), func(got float64) bool { return got >= limit }}
}

// addRatio divides a figure of each of a's rounds by that of the round of b next to it.
func (r *report) addRatio(what string, f figure, a, b *side, want target) {
	ratios := a.column(f)
	for i, theirs := range b.column(f) {
		ratios[i] /= theirs
	}
	r.addMedian(what, ratios, want)
}

func (r *report) addMedian(what string, values []float64, want target) {
	r.addResult(what, spread(values), median(values), want)
}

func (r *report) addResult(what, shown string, got float64, want target) {
	fmt.Fprintf(&r.results, "| %s | %s |\n", what, shown)
	if !want.meets(got) {
		fmt.Fprintf(&r.missed, "Missed: %s is %s, and should be %s.\n", what, rounded(got), want.text)
	}
}

func (r *report) addDetails(what string, sides ...*side) {
	for _, s := range sides {
		cells := []string{what, s.name}
		for f := range figures {
			cells = append(cells, spread(s.column(f)))
		}
		fmt.Fprintf(&r.details, "| %s |\n", strings.Join(cells, " | "))
	}
}

func (r *report) String() string {
	return fmt.Sprintf(`%s. Each figure is the median, with the lowest and highest round.

| measure | result |
| --- | --- |
%s
| case | server | calls a second | CPU a call, µs | PostgreSQL's CPU a call, µs | p50, ms | p99, ms | peak RSS, MiB | anonymous, MiB |
| --- | --- | --- | --- | --- | --- | --- | --- | --- |
%s`, r.setting, &r.results, &r.details)
}

// replaceIn puts the report between a page's two marks.
func (r *report) replaceIn(t *testing.T, file string) {
	const opening, closing = "<!-- results -->\n", "<!-- end of results -->\n"
	page, err := os.ReadFile(file)
	harness.Must(t, err)
	before, rest, _ := strings.Cut(string(page), opening)
	_, after, found := strings.Cut(rest, closing)
	if !found {
		t.Fatalf("%s lacks the lines %q and %q", file, opening, closing)
	}
	harness.Must(t, os.WriteFile(file, []byte(before+opening+r.String()+"\n"+closing+after), 0o600))
}

func (s *side) column(f figure) []float64 {
	values := make([]float64, len(s.rounds))
	for i, r := range s.rounds {
		values[i] = r[f]
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func spread(values []float64) string {
	return fmt.Sprintf("%s (%s–%s)", rounded(median(values)), rounded(slices.Min(values)), rounded(slices.Max(values)))
}

// rounded keeps two or three significant digits, and every digit before the point.
func rounded(x float64) string {
	decimals := 0
	switch {
	case x > 0 && x < 0.1:
		decimals = 1 - int(math.Floor(math.Log10(x)))
	case x < 10:
		decimals = 2
	case x < 100:
		decimals = 1
	}
	return strconv.FormatFloat(x, 'f', decimals, 64)
}
