package monitoring

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestPromtoolAcceptsAndTestsTheAlerts(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertsFile)
	promtool(t, "", "test", "rules", alertTestsFile)
	cases, manual := readFile(t, alertTestsFile), readFile(t, "../../docs/reference/observability.md")
	for _, name := range captured(`alert: (\w+)`, readFile(t, alertsFile)) {
		if !strings.Contains(cases, "- alertname: "+name+"\n") || !strings.Contains(cases, "{alertname: "+name+",") || !strings.Contains(manual, "`"+name+"`") {
			t.Errorf("%s needs a case that fires, one that stays quiet, and a row in the manual", name)
		}
	}
}

func TestTheDashboardAndTheAlertsWorkOnRealScrapes(t *testing.T) {
	t.Parallel()
	postgres := testbed.Postgres(t)
	d := newDepot(t, harness.Options{Audit: harness.NewDatabaseOn(t, postgres, "")})
	read, write := d.Read.Start(t), d.Write.Start(t)
	p := startPrometheus(t, read, write)
	p.awaitData(t, "postern_unknown_outcomes_total == 0")
	if alerts := p.query(t, `ALERTS{alertstate="firing"}`); len(alerts) > 0 {
		t.Errorf("idle servers raise %s", alerts)
	}

	d.work(t, read, write)
	p.awaitData(t, `ALERTS{alertname="PosternUnknownOutcome", alertstate="firing", gen_ai_tool_name="depot_lose"}`)
	p.awaitData(t, `ALERTS{alertname="PosternUnknownOutcomeUnsettled"}`)

	dashboard := harness.JSON(readFile(t, dashboardFile))
	grafana := strings.NewReplacer("$__rate_interval", "1m", "$namespace", "depot", "$job", ".*")
	for _, panel := range nonEmpty(t, dashboard.Get("panels").List()) {
		if panel.Get("type").Text() == "row" {
			continue
		}
		panel.Want(t, "datasource.uid", `"${datasource}"`)
		for _, target := range nonEmpty(t, panel.Get("targets").List()) {
			expr := grafana.Replace(target.Get("expr").Text())
			p.awaitData(t, expr)
			p.wantNames(t, expr, captured(`\{\{(\w+)\}\}`, target.Get("legendFormat").Text()))
		}
	}
	for _, variable := range dashboard.Get("templating.list").List() {
		if variable.Get("type").Text() == "query" {
			parts := nonEmpty(t, regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(variable.Get("query").Text()))
			p.wantNames(t, grafana.Replace(parts[1]), parts[2:])
		}
	}
	for _, rule := range nonEmpty(t, p.get(t, "rules", nil).Get("groups.0.rules").List()) {
		p.wantNames(t, rule.Get("query").Text(), captured(`\$labels\.(\w+)`, string(rule.Get("annotations"))))
	}

	postgres.Stop(t)
	p.awaitData(t, `ALERTS{alertname="PosternAuditStoreDown"}`)
}

var (
	literals   = regexp.MustCompile(`"[^"]*"|\[\w+\]`)
	labelLists = regexp.MustCompile(`\{[^}]*\}|\bby \([^)]*\)`)
	calls      = regexp.MustCompile(`\w+\s*\(|\b(by|unless|or|and|offset)\b`)
)

const identifier = `\b([a-z_]\w*)`

// wantNames checks that each metric of a query was scraped, with each label that the query or its text names.
func (p prometheus) wantNames(t *testing.T, expr string, shown []string) {
	t.Helper()
	bare := literals.ReplaceAllString(expr, "")
	labels := captured(identifier, calls.ReplaceAllString(strings.Join(labelLists.FindAllString(bare, -1), " "), " "))
	for _, label := range shown {
		if strings.Contains(bare, "by (") && !slices.Contains(labels, label) {
			t.Errorf("%s drops the label %s, which its text shows", expr, label)
		}
	}
	for _, metric := range nonEmpty(t, captured(identifier, calls.ReplaceAllString(labelLists.ReplaceAllString(bare, ""), " "))) {
		scraped := p.labelsOf(t, metric)
		for _, label := range slices.Concat([]string{"__name__"}, labels, shown) {
			if !slices.Contains(scraped, label) {
				t.Errorf("no scrape has %s with the label %s, which is in %s", metric, label, expr)
			}
		}
	}
}

// captured returns the first group of each match.
func captured(pattern, text string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

func nonEmpty[T any](t *testing.T, items []T) []T {
	t.Helper()
	if len(items) == 0 {
		t.Fatal("found nothing to check")
	}
	return items
}
