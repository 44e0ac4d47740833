package lint_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/cmd/postern/internal/lint"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

const (
	root = "../../../../"
	page = root + "docs/reference/designing-tools.md"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^```yaml\n(.*?)^```")
	diffBlock = regexp.MustCompile("(?ms)^```diff\n(.*?)^```")
	andSoOn   = regexp.MustCompile(`^(.*) # and so on, to (\d+)\n$`)
)

func TestEachRuleHasABadAndAGoodVersionOnThePage(t *testing.T) {
	t.Parallel()
	sections := map[string]string{}
	for _, section := range strings.Split(readText(t, page), "\n### `")[1:] {
		name, text, _ := strings.Cut(section, "`")
		sections[name] = text
	}
	rules := slices.Concat(rule.Errors, rule.Warnings, rule.Notes, []string{rule.UnusedWaiver})
	declared := regexp.MustCompile(`(?m)^\t\w+ += "(.*)"`).FindAllStringSubmatch(readText(t, root+"internal/catalog/rule/rule.go"), -1)
	// Those that need a backend are tripped in the tests of `live`.
	declared = slices.DeleteFunc(declared, func(match []string) bool { return slices.Contains(rule.LiveWarnings, match[1]) })
	if len(declared) != len(rules) || len(sections) != len(rules) {
		t.Errorf("%d rules are declared, %d are listed, and the page has %d", len(declared), len(rules), len(sections))
	}
	for _, name := range rules {
		t.Run(name, func(t *testing.T) {
			diff := diffBlock.FindStringSubmatch(sections[name])
			if diff == nil {
				t.Fatal("the page has no example of it")
			}
			level := finding.Warning
			if slices.Contains(rule.Errors, name) {
				level = finding.Error
			} else if slices.Contains(rule.Notes, name) {
				level = finding.Unchecked
			}
			bad := check(t, version(diff[1], '-'))
			if got := rulesOf(finding.Of(level, bad.Findings())); !slices.Contains(got, name) {
				t.Errorf("the bad version gives %v, want the %s", bad.Findings(), level)
			}
			if loads := bad.Catalog != nil; loads == (level == finding.Error) {
				t.Errorf("the bad version loads = %t, and the rule's level is %s", loads, level)
			}
			good := check(t, version(diff[1], '+'))
			wantStrict(t, good)
			if slices.Contains(rulesOf(finding.Of(level, good.Findings())), name) {
				t.Errorf("the good version gives %v", good.Findings())
			}
		})
	}
}

func TestPublishedCatalogsPassStrict(t *testing.T) {
	t.Parallel()
	files := []string{root + "cmd/postern/internal/demo/postern.yaml"}
	for _, dir := range []string{"examples", "deploy"} {
		err := filepath.WalkDir(root+dir, func(path string, _ os.DirEntry, err error) error {
			if filepath.Ext(path) == ".yaml" && filepath.Base(path) != "compose.yaml" {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, text := range []string{root + "README.md", root + "docs/reference/effects.md", page} {
		files = append(files, save(t, yamlBlock.FindStringSubmatch(readText(t, text))[1]))
	}
	if len(files) < 11 {
		t.Errorf("found only %q", files)
	}
	for _, file := range files {
		wantStrict(t, lint.Check(catalog.Source{File: file}))
	}
}

// version returns one side of a diff.
func version(diff string, side byte) string {
	var text strings.Builder
	for line := range strings.Lines(diff) {
		if line[0] != ' ' && line[0] != side {
			continue
		}
		series := andSoOn.FindStringSubmatch(line[1:])
		if series == nil {
			text.WriteString(line[1:])
			continue
		}
		last, _ := strconv.Atoi(series[2])
		for n := range last {
			text.WriteString(strings.ReplaceAll(series[1], "1", strconv.Itoa(n+1)) + "\n")
		}
	}
	return text.String()
}

// check lays keys over the service of the page's catalog, or beside it if they start with a top-level one.
func check(t *testing.T, keys string) *lint.Report {
	t.Helper()
	if !strings.HasPrefix(keys, "auth:") && !strings.HasPrefix(keys, "services:") && !strings.HasPrefix(keys, "x-") {
		keys = "services:\n  billing:\n    " + strings.ReplaceAll(keys, "\n", "\n    ")
	}
	r := lint.Check(catalog.Source{File: save(t, yamlBlock.FindStringSubmatch(readText(t, page))[1]), Overrides: []byte(keys)})
	for _, f := range r.Findings() {
		if slices.Contains([]string{f.Rule, f.File, f.Why, f.Fix}, "") || f.Line == 0 || f.Column == 0 || strings.Contains(f.Why, "%!") {
			t.Errorf("a finding lacks a part: %+v", f)
		}
	}
	return r
}

func failing(r *lint.Report) []finding.Finding {
	return slices.Concat(finding.Of(finding.Error, r.Findings()), finding.Of(finding.Warning, r.Findings()))
}

func wantStrict(t *testing.T, r *lint.Report) {
	t.Helper()
	for _, f := range failing(r) {
		t.Errorf("%s:%d: %s [%s]", f.File, f.Line, f.Why, f.Rule)
	}
}

func rulesOf(findings []finding.Finding) []string {
	var names []string
	for _, f := range findings {
		names = append(names, f.Rule)
	}
	slices.Sort(names)
	return names
}

func readText(t testing.TB, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func save(t testing.TB, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}
