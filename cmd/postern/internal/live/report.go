package live

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/internal/config/setting"
	"github.com/postern-mcp/postern/internal/value"
)

// A live check reports in the shape of every other.
type (
	// Finding has the place of the setting that it concerns.
	Finding = finding.Finding
	// Level is how much it weighs.
	Level = finding.Level
)

// The levels that a live check gives.
const (
	Error     = finding.Error
	Warning   = finding.Warning
	Unchecked = finding.Unchecked
)

// Report is what the check found. Its texts quote other machines, and may hold any character.
type Report struct {
	// Passed says what was tried and works.
	Passed   []string  `json:"passed"`
	Findings []Finding `json:"findings"`
	// Token is what the token may do at each server. It is nil if none was given.
	Token []Access `json:"token,omitempty"`
}

// notes adds to a report what is found about one place in the catalog.
type notes struct {
	report *Report
	// place is "file:line:column".
	place string
}

func (r *Report) at(s setting.Setting) notes { return notes{r, s.Place()} }

func (n notes) pass(format string, a ...any) {
	n.report.Passed = append(n.report.Passed, fmt.Sprintf(format, a...))
}

var placeParts = regexp.MustCompile(`(?s)^(.*):(\d+):(\d+)$`)

// tidy bounds a text that may quote a reply, and puts joined errors on one line.
func tidy(text string) string {
	return value.Shorten(strings.ReplaceAll(text, "\n", ", and "), 1000)
}

func (n notes) add(level Level, rule, why, fix string) {
	f := Finding{Rule: rule, Level: level, File: n.place, Why: tidy(why), Fix: fix}
	if parts := placeParts.FindStringSubmatch(n.place); parts != nil {
		f.File = parts[1]
		f.Line, _ = strconv.Atoi(parts[2])
		f.Column, _ = strconv.Atoi(parts[3])
	}
	if !slices.Contains(n.report.Findings, f) { // A setting may serve both servers.
		n.report.Findings = append(n.report.Findings, f)
	}
}

// resolve returns a setting's value. If this process cannot have it, it notes
// what goes unchecked, and returns "".
func (r *Report) resolve(s setting.Setting, what string) string {
	text, err := s.Resolve()
	if err != nil {
		why, fix := split(s, err)
		r.at(s).add(Unchecked, "setting-missing", what+" was not checked, as "+why, fix)
	}
	return text
}

// resolveURL is resolve for an address that tokens travel to.
func (r *Report) resolveURL(s setting.Setting, what string) string {
	text := r.resolve(s, what)
	if _, err := s.ResolveSecureURL(); text != "" && err != nil {
		why, fix := split(s, err)
		r.at(s).add(Error, "setting-url", why, fix)
		return ""
	}
	return text
}

// split takes apart a setting's error, which reads "place: why; fix".
func split(s setting.Setting, err error) (why, fix string) {
	return whyAndFix(strings.TrimPrefix(err.Error(), s.Place()+": "))
}
