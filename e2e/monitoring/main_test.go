// Package monitoring holds the metrics, the alerts and the dashboard to one
// another, with the built servers and a real Prometheus.
package monitoring

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const (
	alertsFile     = "../../deploy/prometheus/alerts.yml"
	alertTestsFile = "../../deploy/prometheus/alerts_test.yml"
	dashboardFile  = "../../deploy/grafana/dashboard.json"

	howToGet = "install Prometheus (apt-get install prometheus, or brew install prometheus)"
)

var clerk = harness.Identity{Subject: "clerk", Scopes: []string{"depot"}}

func TestMain(m *testing.M) {
	defer harness.Suite.Close()
	m.Run()
}

// depot is a deployment of testdata/depot.yaml, whose API hangs up on one path.
type depot struct {
	*harness.Deployment
	shipped, lost atomic.Int64
}

func newDepot(t *testing.T, options harness.Options) *depot {
	t.Helper()
	d := &depot{}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/broken":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/refused":
			w.WriteHeader(http.StatusBadRequest)
		case "/shipments":
			d.shipped.Add(1)
		case "/lost":
			d.lost.Add(1)
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write([]byte(`{"left":3}`))
	}))
	t.Cleanup(api.Close)
	options.Services = strings.Replace(readFile(t, "testdata/depot.yaml"), "API_URL", api.URL, 1)
	options.Settings = map[string]any{
		"write.lease":               "2s",
		"write.approvals.url":       "http://localhost/approvals",
		"write.approvals.listen":    "127.0.0.1:0",
		"write.approvals.client.id": "pages",
	}
	d.Deployment = harness.Deploy(t, options)
	return d
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return string(data)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command(testbed.Program(t, "promtool", howToGet), args...)
	cmd.Stdin = strings.NewReader(input)
	harness.Run(t, cmd).Succeeded(t)
}

// scrape waits as long as Prometheus does by default.
func scrape(t *testing.T, s *harness.Server) string {
	t.Helper()
	return string(harness.Get(&http.Client{Timeout: 10 * time.Second}, s.Admin+"/metrics").WantStatus(t, http.StatusOK).Body)
}

// sample returns the value of the first series with the name and the labels, or "".
func sample(scraped, name string, labels ...string) string {
lines:
	for line := range strings.Lines(scraped) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		return strings.TrimSpace(line[strings.LastIndex(line, " "):])
	}
	return ""
}

func wantSample(t *testing.T, scraped, want, name string, labels ...string) {
	t.Helper()
	if got := sample(scraped, name, labels...); got != want {
		t.Errorf("%s%s: got %q, want %q", name, labels, got, want)
	}
}

func awaitSample(t *testing.T, s *harness.Server, want, name string, labels ...string) {
	t.Helper()
	s.Await(t, name+" to be "+want, func() bool { return sample(scrape(t, s), name, labels...) == want })
}
