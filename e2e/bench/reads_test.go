//go:build bench

package bench

import (
	"fmt"
	"slices"
	"testing"
)

func readOneRow(t *testing.T, w *world, r *report) {
	const tool = "billing_get_invoice"
	compareReads(t, w.withoutLogs(), r, "one row, logs off", getInvoice(tool), getInvoice(tool), atMost(0.5), atLeast(1.4))
	compareReads(t, w, r, "one row, logs on", getInvoice(tool), getInvoice(tool), atMost(0.5), atLeast(1.4))
}

func readTwentyRows(t *testing.T, w *world, r *report) {
	const tool = "billing_list_invoices"
	compareReads(t, w, r, "20 rows", reading(tool, decodePage, invoicesOf), reading(tool, decodeTexts[invoice], invoicesOf), atMost(0.8), noTarget)
}

func readOverHTTP(t *testing.T, w *world, r *report) {
	compareReads(t, w, r, "HTTP", getInvoice("archive_get_invoice"), getInvoice("archive_get_invoice"), atMost(0.8), noTarget)
}

func compareReads(t *testing.T, w *world, r *report, what string, ours, theirs workload, cpu, rate target) {
	postern := &side{server: w.startRead(t, "Postern", testdata(t, "postern.yaml")), workload: ours}
	toolbox := &side{server: w.startToolbox(t), workload: theirs}
	alternate(t, postern, toolbox)
	r.addDetails(what, postern, toolbox)
	r.addRatio("server CPU for a read ("+what+"), to Toolbox's", cpuMicroseconds, postern, toolbox, cpu)
	r.addRatio("reads a second ("+what+"), to Toolbox's", callsPerSecond, postern, toolbox, rate)
	r.addRatio("the read server's memory ("+what+"), to Toolbox's", peakMebibytes, postern, toolbox, atMost(1))
}

func getInvoice(tool string) workload {
	return reading(tool, decodeTexts[invoice], func(id int) []invoice { return []invoice{invoiceNumber(id)} })
}

// reading calls a tool with one id after another, and compares every field of every row.
func reading(tool string, decode func(reply []byte, n int) ([]invoice, error), want func(id int) []invoice) workload {
	return workload{
		request: func(body []byte, id, _ int) []byte { return appendCall(body, id, tool, fmt.Sprintf(`{"id":%d}`, id)) },
		check: func(reply []byte, id int) error {
			got, err := decode(reply, id)
			if err == nil && !slices.Equal(got, want(id)) {
				return fmt.Errorf("want %v", want(id))
			}
			return err
		},
	}.cycling(customers)
}

func decodePage(reply []byte, n int) ([]invoice, error) {
	pages, err := decodeTexts[struct{ Items []invoice }](reply, n)
	if err != nil {
		return nil, err
	}
	return pages[0].Items, nil
}

func invoicesOf(customer int) []invoice {
	invoices := make([]invoice, invoicesEach)
	for i := range invoices {
		invoices[i] = invoiceNumber((customer-1)*invoicesEach + i + 1)
	}
	return invoices
}
