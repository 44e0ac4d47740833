//go:build bench

package bench

import (
	"errors"
	"fmt"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const sqlPayment = "billing_record_payment"

func writeBesideToolbox(t *testing.T, w *world, r *report) {
	d := w.deploy(t, testdata(t, "postern.yaml"))
	postern := &side{server: w.startWrite(t, "Postern", d)}
	toolbox := &side{server: w.startToolbox(t)}
	postern.workload, toolbox.workload = guardedPayments(sqlPayment, postern.name), barePayments(sqlPayment, toolbox.name)
	w.alternateWrites(t, postern, toolbox)
	wantVerified(t, d, postern)
	r.addDetails("write", postern, toolbox)
	r.addRatio("guarded, audited writes a second, to Toolbox's bare inserts", callsPerSecond, postern, toolbox, atLeast(0.6))
}

// writeThroughGates has each caller prove a customer of their own, and pay under that proof.
func writeThroughGates(t *testing.T, w *world, r *report) {
	withGates, without := w.deploy(t, testdata(t, "gated.yaml")), w.deploy(t, testdata(t, "postern.yaml"))
	w.billing.Query(t, withGates.Postern(t, "ddl", "receipts", "--dialect", "postgres").Succeeded(t))
	defer w.billing.Query(t, "DROP TABLE postern_receipts")
	prover, proofs := w.startPostern(t, "the prover", "postern-read", withGates.Dir, withGates.Read), make([]string, callers)
	for i, token := range prover.tokens {
		proofs[i] = prover.client(token).Call("billing_verify_customer", harness.JSONf(`{"id":%d}`, i+1)).Result(t).Get("proof").Text()
	}
	gated, plain := &side{server: w.startWrite(t, "Postern, gated", withGates)}, &side{server: w.startWrite(t, "Postern, plain", without)}
	gated.workload, plain.workload = guardedPayments(sqlPayment, gated.name, proofs...), guardedPayments(sqlPayment, plain.name)
	w.alternateWrites(t, gated, plain)
	w.billing.Want(t, "SELECT count(*) FROM postern_receipts", fmt.Sprint(gated.sent.Load()))
	wantVerified(t, withGates, gated)
	wantVerified(t, without, plain)
	r.addDetails("write", gated, plain)
	r.addRatio("writes a second with a proof, a preview, a budget and receipts, to plain guarded ones", callsPerSecond, gated, plain, atLeast(0.6))
}

// alternateWrites also counts each side's payments.
func (w *world) alternateWrites(t *testing.T, sides ...*side) {
	w.billing.Query(t, "TRUNCATE payments; CHECKPOINT")
	alternate(t, sides...)
	for _, s := range sides {
		w.wantPaid(t, s)
	}
}

// wantPaid checks that each call left one payment, which carries its server's name.
func (w *world) wantPaid(t *testing.T, s *side) {
	for _, part := range s.withTwin() {
		w.billing.Want(t, "SELECT count(*), count(DISTINCT invoice_id), max(invoice_id) FROM payments WHERE note = '"+part.name+"'",
			fmt.Sprintf("%[1]d|%[1]d|%[1]d", part.sent.Load()))
	}
}

// wantVerified is wantRecorded for a whole chain, which must also verify.
func wantVerified(t *testing.T, d *harness.Deployment, s *side) {
	wantRecorded(t, d, s, 0)
	d.Verify(t).Succeeded(t)
}

// wantRecorded checks that each call left an intent and a success after record number since.
func wantRecorded(t *testing.T, d *harness.Deployment, s *side, since int) {
	d.Audit.Want(t, fmt.Sprintf(`SELECT count(*) FILTER (WHERE event = 'intent'), count(*) FILTER (WHERE event = 'outcome' AND status = 'succeeded')
		FROM postern_audit WHERE seq > %d`, since), fmt.Sprintf("%[1]d|%[1]d", s.sent.Load()))
}

type payment struct {
	ID        int `json:"id"`
	InvoiceID int `json:"invoice_id"`
}

func (p payment) check(invoiceID int) error {
	if p.ID == 0 || p.InvoiceID != invoiceID {
		return fmt.Errorf("want a payment of invoice %d", invoiceID)
	}
	return nil
}

func appendPayment(body []byte, n int, tool, note, more string) []byte {
	return appendCall(body, n, tool, fmt.Sprintf(`{"invoice_id":%d,"cents":%d,"note":"%s"%s}`, n, 100+n%9000, note, more))
}

// guardedPayments sends each caller's proof, if there are any.
func guardedPayments(tool, note string, proofs ...string) workload {
	return workload{
		request: func(body []byte, n, caller int) []byte {
			more := fmt.Sprintf(`,"idempotency_key":"pay-invoice-%d"`, n)
			if proofs != nil {
				more += `,"proof":"` + proofs[caller] + `"`
			}
			return appendPayment(body, n, tool, note, more)
		},
		check: func(reply []byte, n int) error {
			results, err := decodeTexts[struct {
				Status       string
				Deduplicated bool
				Result       payment
			}](reply, n)
			if err != nil {
				return err
			}
			if results[0].Status != "succeeded" || results[0].Deduplicated {
				return errors.New("want a first success")
			}
			return results[0].Result.check(n)
		},
	}
}

func barePayments(tool, note string) workload {
	return workload{
		request: func(body []byte, n, _ int) []byte { return appendPayment(body, n, tool, note, "") },
		check: func(reply []byte, n int) error {
			rows, err := decodeTexts[payment](reply, n)
			if err != nil {
				return err
			}
			return rows[0].check(n)
		},
	}
}
