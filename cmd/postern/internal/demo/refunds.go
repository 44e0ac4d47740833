package demo

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/audit"
	"github.com/postern-mcp/postern/tool"
)

const (
	verifyCustomer = "billing_verify_customer"
	refundPayment  = "billing_refund_payment"

	// These lie on either side of the catalog's `approval.when`.
	smallRefund, largeRefund = 500, 25000
)

func (t *tour) verifiedRefund(ctx context.Context) (err error) {
	if t.account, err = t.company.refundable(ctx); err != nil {
		return fmt.Errorf("find a payment to refund: %w", err)
	}
	skipped, err := t.refund(ctx, t.account.untouched, smallRefund)
	if err != nil {
		return err
	}
	if !skipped.refusedAs(tool.PrerequisiteRequired) {
		return unexpected(skipped)
	}
	t.refused(string(skipped.Error.Code), skipped.Error.Message)

	if err := t.verify(ctx); err != nil {
		return err
	}
	small, err := t.refund(ctx, t.account.untouched, smallRefund)
	if err != nil {
		return err
	}
	if small.Status != "succeeded" {
		return unexpected(small)
	}
	t.got("%s %s", t.Green(small.Status), small.Result)
	return t.confirmRefunded(ctx, smallRefund, "Only the call with the proof reached the database.")
}

func (t *tour) approvedRefund(ctx context.Context) error {
	large, err := t.refund(ctx, t.account.largest, largeRefund)
	if err != nil {
		return err
	}
	var details struct {
		URL string `json:"url"`
	}
	if !large.refusedAs(tool.ApprovalRequired) || json.Unmarshal(large.Error.Details, &details) != nil {
		return unexpected(large)
	}
	t.link = details.URL
	t.refused(string(large.Error.Code), t.link)
	if err := t.confirmRefunded(ctx, smallRefund, "It waits, and the database has none of it."); err != nil || !t.unattended {
		return err
	}

	t.sent("web", "the tour plays the approver: it opens the link over HTTP, signs in as one of finance, and presses Approve")
	if err := approve(ctx, t.link); err != nil {
		return fmt.Errorf("approve the refund: %w", err)
	}
	t.sent("write", "the same call again")
	again, err := t.write.call(ctx, refundPayment, t.refundArguments(t.account.largest, largeRefund, t.proof))
	if err != nil {
		return err
	}
	return t.showApproved(ctx, again)
}

// followDecision does as an agent would once told of a decision: it sends the
// call again. It watches the chain, since each early call would add a refusal to it.
func (t *tour) followDecision(ctx context.Context) error {
	chain, err := audit.Open(ctx, audit.Options{Store: t.stack.State.Store()})
	if err != nil {
		return err
	}
	defer chain.Close()
	for seen := int64(0); ; {
		if seen, err = t.awaitDecision(ctx, chain, seen); err != nil {
			return err
		}
		t.Heading("A person has decided, so the call is sent again")
		if err := t.verify(ctx); err != nil { // The first proof may have expired.
			return err
		}
		again, err := t.refund(ctx, t.account.largest, largeRefund)
		switch {
		case err != nil:
			return err
		case again.refusedAs(tool.ApprovalRequired), again.refusedAs(tool.Stale):
			t.refused(string(again.Error.Code), again.Error.Message)
		case again.refusedAs(tool.ApprovalDenied):
			t.refused(string(again.Error.Code), string(again.Error.Details))
			return t.confirmRefunded(ctx, smallRefund, "The database has none of it.")
		default:
			return t.showApproved(ctx, again)
		}
	}
}

// awaitDecision returns the number of the next record that decides this run's refund.
func (t *tour) awaitDecision(ctx context.Context, chain *audit.Chain, after int64) (int64, error) {
	for {
		for r, err := range chain.Search(ctx, audit.Filter{AfterSeq: after, OldestFirst: true}) {
			if err != nil {
				return 0, err
			}
			after = r.Seq
			if r.Event == audit.Approval && r.Status != "pending" && bytes.Contains(r.Arguments, []byte(t.reference)) {
				return after, nil
			}
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}

func (t *tour) showApproved(ctx context.Context, a answer) error {
	if a.Status != "succeeded" {
		return unexpected(a)
	}
	t.got("%s %s", t.Green(a.Status), a.Result)
	return t.confirmRefunded(ctx, smallRefund+largeRefund, fmt.Sprintf("The database has the %d cents, once.", largeRefund))
}

func (t *tour) verify(ctx context.Context) error {
	a, err := t.call(ctx, t.read, verifyCustomer, fmt.Sprintf(`{"email": %q, "pin": %q}`, t.account.email, t.account.pin))
	if err != nil {
		return err
	}
	if a.Name != t.account.name || a.Proof == "" {
		return unexpected(a)
	}
	t.proof = a.Proof
	t.got("name %s, proof %s", a.Name, abridged(a.Proof))
	return nil
}

// refund shows a refund and sends it, with the proof if there is one yet.
func (t *tour) refund(ctx context.Context, payment, cents int64) (answer, error) {
	t.sent("write", fmt.Sprintf("%s %s", refundPayment, t.refundArguments(payment, cents, abridged(t.proof))))
	return t.write.call(ctx, refundPayment, t.refundArguments(payment, cents, t.proof))
}

func (t *tour) refundArguments(payment, cents int64, proof string) jsontext.Value {
	arguments := fmt.Appendf(nil, `{"payment_id": %d, "amount_cents": %d, "reason": %q`, payment, cents, t.refundReason())
	if proof != "" {
		arguments = fmt.Appendf(arguments, `, "proof": %q`, proof)
	}
	return append(arguments, '}')
}

func (t *tour) refundReason() string { return "Outage " + t.reference }

// confirmRefunded shows a claim if this run's refunds come to so much.
func (t *tour) confirmRefunded(ctx context.Context, want int64, claim string) error {
	cents, err := t.company.refunded(ctx, t.refundReason())
	if err != nil {
		return err
	}
	return t.confirm(cents == want, "%s", claim)
}

func abridged(proof string) string {
	if proof == "" {
		return ""
	}
	return fmt.Sprintf("%.10s…", proof)
}
