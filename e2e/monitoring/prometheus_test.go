package monitoring

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// prometheus scrapes both servers each second, and evaluates the shipped alerts.
type prometheus struct {
	*testbed.Process
	api string
}

func startPrometheus(t *testing.T, read, write *harness.Server) prometheus {
	t.Helper()
	rules, err := filepath.Abs(alertsFile)
	harness.Must(t, err)
	dir, address := t.TempDir(), testbed.FreeAddr(t)
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: read, static_configs: [{targets: [%q], labels: {namespace: depot}}]}
  - {job_name: write, static_configs: [{targets: [%q], labels: {namespace: depot}}]}
`, rules, strings.TrimPrefix(read.Admin, "http://"), strings.TrimPrefix(write.Admin, "http://"))
	harness.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	cmd := exec.Command(testbed.Program(t, "prometheus", howToGet), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address)
	cmd.Dir = dir
	p := prometheus{testbed.StartProcess(t, cmd), "http://" + address + "/api/v1/"}
	p.Await(t, "Prometheus to be ready", func() bool { return harness.Get(nil, "http://"+address+"/-/ready").Status == http.StatusOK })
	return p
}

// get fails the test on a query that does not parse.
func (p prometheus) get(t *testing.T, path string, query url.Values) harness.JSON {
	t.Helper()
	return harness.Get(nil, p.api+path+"?"+query.Encode()).WantStatus(t, http.StatusOK).Body.Get("data")
}

func (p prometheus) query(t *testing.T, expr string) []harness.JSON {
	t.Helper()
	return p.get(t, "query", url.Values{"query": {expr}}).Get("result").List()
}

func (p prometheus) awaitData(t *testing.T, expr string) {
	t.Helper()
	p.Await(t, "data for "+expr, func() bool { return len(p.query(t, expr)) > 0 })
}

// labelsOf is empty for a metric that was never scraped.
func (p prometheus) labelsOf(t *testing.T, metric string) (labels []string) {
	t.Helper()
	for _, label := range p.get(t, "labels", url.Values{"match[]": {metric}}).List() {
		labels = append(labels, label.Text())
	}
	return labels
}
