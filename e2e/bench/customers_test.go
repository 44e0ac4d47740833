//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// chainCustomers is how many customers the long chain's records are about.
const chainCustomers = 100_000

// creditTool is record_payment for a customer, each with a budget of their own.
const creditTool = `      credit_customer:
        does: Credit one of a customer's invoices.
        credential: cashier
        args:
          customer: {type: integer, description: The customer's number.}
          invoice_id: {type: integer, description: The invoice's number.}
          cents: {type: integer, minimum: 1, description: The amount.}
          note: {type: string, description: What the credit is for.}
        about: {customer: args.customer}
        budget: [{sum: args.cents, max: 100000000, per: 24h, by: args.customer}]
        locks: ["invoice:${args.invoice_id}"]
        sql: INSERT INTO payments (invoice_id, cents, note) VALUES (:invoice_id, :cents, :note) RETURNING id, invoice_id
`

func creditCustomers(t *testing.T, w *world, r *report, onLong, onShort *server) {
	long, short := &side{server: onLong}, &side{server: onShort}
	for _, s := range []*side{long, short} {
		s.workload = guardedPayments(sqlPayment, s.name)
		s.request = func(body []byte, n, _ int) []byte {
			const stride = 7919 // A prime, so that the calls spread over all customers.
			return appendCall(body, n, "billing_credit_customer", fmt.Sprintf(
				`{"customer":%d,"invoice_id":%d,"cents":%d,"note":%q,"idempotency_key":"credit-%[2]d"}`, n*stride%chainCustomers, n, 100+n%9000, s.name))
		}
	}
	w.alternateWrites(t, long, short)
	r.addDetails("write for a customer", long, short)
	r.addRatio("the same with `about` and a budget for each customer", p50Milliseconds, long, short, atMost(1.2))
}

// findAndErase times the whole command, for a new customer in each round. The slowest must meet the target.
func findAndErase(t *testing.T, w *world, r *report, d *harness.Deployment) {
	millis, peaks := map[string][]float64{}, map[string][]float64{}
	run := func(name string, args ...string) string {
		c := newCommand(t, d, name, append(args, "-c", "postern.yaml", "--json")...)
		began := time.Now()
		c.process = testbed.StartProcess(t, c.cmd)
		watchMemory([]*command{c})
		if status := c.process.Wait(t); status != 0 {
			t.Fatalf("%s: got status %d\n%s%s", name, status, &c.stdout, c.process.Output())
		}
		millis[name], peaks[name] = append(millis[name], time.Since(began).Seconds()*1e3), append(peaks[name], c.peak)
		return c.stdout.String()
	}
	const search, erase = "audit search", "audit erase"
	for round := range *rounds {
		about := fmt.Sprint("customer=", 1 + round*(min(*records/2, chainCustomers)-1) / *rounds)
		found := strings.Count(run(search, "--about", about), "\n")
		var erased struct{ Records int }
		harness.Must(t, json.Unmarshal([]byte(run(erase, "--about", about, "--reason", "Asked for.", "--store", w.postgres.DSN("postgres", d.Audit.Name))), &erased))
		if left := run(search, "--about", about); found < max(2, *records/chainCustomers) || erased.Records != found || left != "" {
			t.Fatalf("%s: found %d records, erased %d, and then found %q", about, found, erased.Records, left)
		}
		millis[search] = millis[search][:round+1] // The second search found nothing.
	}
	for _, name := range []string{search, erase} {
		r.addResult(fmt.Sprintf("milliseconds of `%s --about`, for one of %d customers", name, chainCustomers),
			spread(millis[name]), slices.Max(millis[name]), atMost(1000))
		r.addResult(fmt.Sprintf("peak memory of `%s --about`", name), rounded(slices.Max(peaks[name]))+" MiB", slices.Max(peaks[name]), underHundredMebibytes)
	}
}

var underHundredMebibytes = target{"under 100 MiB", func(got float64) bool { return got < 100 }}
