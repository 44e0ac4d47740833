//go:build bench

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func callAmongManyTools(t *testing.T, w *world, r *report) {
	many := &side{server: w.startWithTools(t, "Postern, 2,000 tools", 2000, ""), workload: getInvoice("billing_get_invoice")}
	few := &side{server: w.startWithTools(t, "Postern, 10 tools", 10, ""), workload: getInvoice("billing_get_invoice")}
	alternate(t, many, few)
	r.addDetails("one row", many, few)
	r.addRatio("a call's CPU with 2,000 tools in the catalog, to that with 10", cpuMicroseconds, many, few, atMost(1.1))
	r.addMedian("MiB of memory with 2,000 tools, serving", many.column(peakMebibytes), atMost(128))

	resetPeak(t, many.pid)
	many.loadDuring(t, func() { many.reload(t, 5) })
	peak := many.memory(t, "VmHWM")
	r.addResult("MiB of memory with 2,000 tools, at the peak of five reloads with calls in flight", rounded(peak), peak, atMost(256))
}

// reload rewords one tool and has the server load it, so many times in a row.
func (s *server) reload(t *testing.T, times int) {
	file := filepath.Join(s.dir, "services.yaml")
	services, err := os.ReadFile(file)
	harness.Must(t, err)
	for n := 1; n <= times; n++ {
		harness.Must(t, os.WriteFile(file, []byte(strings.Replace(string(services), "does: ", fmt.Sprintf("does: Edition %d. ", n), 1)), 0o600))
		harness.Must(t, syscall.Kill(s.pid, syscall.SIGHUP))
		reloaded := regexp.MustCompile(fmt.Sprintf(`postern_catalog_reloads_total\{.*"succeeded".*\} %d\n`, n))
		testbed.Eventually(t, s.name+" to reload", func() bool { return reloaded.MatchString(string(harness.Get(nil, s.admin+"/metrics").Body)) })
	}
}

const clerksOnly = `    defaults: {read: {allow: [{if: '"clerks" in caller.groups', else: Only a clerk can see invoices.}]}}
`

func listManyTools(t *testing.T, w *world, r *report) {
	ours := w.startWithTools(t, "Postern", 1000, "")
	ruled := w.startWithTools(t, "Postern, under `allow`", 1000, clerksOnly)
	ours.quiet, ruled.quiet = true, true
	tools := []byte(ours.client(ours.tokens[0]).List().WantStatus(t, http.StatusOK).Body.Get("result.tools"))
	postern := &side{server: ours, workload: listing(t, tools)}
	plain := &side{server: w.startPlain(t, tools), workload: listing(t, tools)}
	allowed := &side{server: ruled, workload: listing(t, tools)}
	alternate(t, allowed, postern, plain)
	stranger := w.provider.Token(t, ruled.url.String(), harness.Identity{Subject: "stranger", Scopes: []string{"billing:read"}})
	if shown := ruled.client(stranger).Tools(t); len(shown) > 0 {
		t.Fatalf("the rule shows a stranger %d tools", len(shown))
	}
	r.addDetails("`tools/list`", allowed, postern, plain)
	r.addRatio("CPU of `tools/list` at 1,000 tools under an `allow` rule, to that with none", cpuMicroseconds, allowed, postern, atMost(1.5))
	r.addRatio("CPU of `tools/list` at 1,000 tools, to plain mcp-go's", cpuMicroseconds, postern, plain, atMost(0.2))
}

// otherTool differs in its texts, its schema and its statement, so that no two share them.
const otherTool = `      find_invoices_%[1]d:
        does: List the invoices of region %[1]d for one customer, newest first.
        use_when: The user asks what a customer in region %[1]d was billed.
        credential: reader
        args:
          customer_id: {type: integer, minimum: 1, description: The customer's number in region %[1]d.}
          status: {type: string, enum: [open, paid, overdue], optional: true, description: Only invoices in this state.}
        sql: SELECT id, total_cents, %[1]d AS region FROM invoices WHERE customer_id = :customer_id AND (:status IS NULL OR status = :status) ORDER BY id DESC
`

// startWithTools starts a read server whose catalog has count tools, all visible to the callers.
func (w *world) startWithTools(t *testing.T, name string, count int, defaults string) *server {
	first, _, _ := strings.Cut(testdata(t, "postern.yaml"), "      list_invoices:\n")
	services := []byte(strings.Replace(first, "    read:\n", defaults+"    read:\n", 1))
	for i := 1; i < count; i++ {
		services = fmt.Appendf(services, otherTool, i)
	}
	s := w.startRead(t, name, string(services))
	if got := len(s.client(s.tokens[0]).Tools(t)); got != count {
		t.Fatalf("got %d tools, want %d", got, count)
	}
	return s
}

// listing asks for the list, which must have the same meaning as tools.
func listing(t *testing.T, tools []byte) workload {
	var want any
	harness.Must(t, json.Unmarshal(tools, &want))
	return workload{
		request: func(body []byte, n, _ int) []byte {
			return fmt.Appendf(body, `{"jsonrpc":"2.0","id":%d,"method":"tools/list","params":{}}`, n)
		},
		check: func(reply []byte, n int) error {
			got, err := decodeResult[struct{ Tools any }](reply, n)
			if err == nil && !reflect.DeepEqual(got.Tools, want) {
				return errors.New("the definitions differ")
			}
			return err
		},
	}.cycling(1)
}
