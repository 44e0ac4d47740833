package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/tool"
)

const (
	verifyCustomer = "billing_verify_customer"
	refundPayment  = "billing_refund_payment"

	// These lie on either side of the catalog's `approval.when`.
	smallRefund, largeRefund = 500, 25000
)

func (t *tour) verifiedRefund(ctx context.Context) (err error) {
	if t.customer, err = t.company.refundable(ctx); err != nil {
		return fmt.Errorf("find a payment to refund: %w", err)
	}
	skipped, err := t.refund(ctx, t.customer.untouched, smallRefund)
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
	small, err := t.refund(ctx, t.customer.untouched, smallRefund)
	if err != nil {
		return err
	}
	if small.Status != "succeeded" {
		return unexpected(small)
	}
	t.got("%s %s", t.Green(small.Status), small.Result)
	return t.checkRefunded(ctx, smallRefund, "Only the call with the proof reached the database.")
}

func (t *tour) approvedRefund(ctx context.Context) error {
	large, err := t.refund(ctx, t.customer.largest, largeRefund)
	if err != nil {
		return err
	}
	var details struct {
		ApprovalID string `json:"approval_id"`
		URL        string `json:"url"`
	}
	if !large.refusedAs(tool.ApprovalRequired) || json.Unmarshal(large.Error.Details, &details) != nil {
		return unexpected(large)
	}
	t.request, t.link = details.ApprovalID, details.URL
	t.refused(string(large.Error.Code), t.link)
	if err := t.checkRefunded(ctx, smallRefund, "It waits, and the database has none of it."); err != nil || !t.unattended {
		return err
	}

	t.sent("web", "the tour plays the approver: it opens the link over HTTP, signs in as one of finance, and presses Approve")
	if err := approve(ctx, t.link); err != nil {
		return fmt.Errorf("approve the refund: %w", err)
	}
	return t.followDecision(ctx)
}

// followDecision only watches. The refund is never sent again, since the approval runs it.
func (t *tour) followDecision(ctx context.Context) error {
	watch := func(wait int) (answer, error) {
		return t.write.call(ctx, catalog.GetOperation, fmt.Appendf(nil, `{"approval_id": %q, "proof": %q, "wait": %d}`, t.request, t.proof, wait))
	}
	a, err := watch(0)
	for err == nil && slices.Contains([]string{"waiting_for_approval", "approved", "running"}, a.Status) {
		a, err = watch(25)
	}
	if err == nil && !t.unattended {
		t.Heading("The request is over, and the refund was not sent again")
		if err = t.verify(ctx); err == nil { // The first proof may have expired.
			a, err = watch(0)
		}
	}
	if err != nil {
		return err
	}
	t.sent("write", fmt.Sprintf(`%s {"approval_id": %q}`, catalog.GetOperation, t.request))
	switch {
	case a.Status == "succeeded":
		t.got("%s %s", t.Green(a.Status), a.Result)
		return t.checkRefunded(ctx, smallRefund+largeRefund, fmt.Sprintf("The approval ran it: the database has the %d cents, once.", largeRefund))
	case a.Error != nil || t.unattended:
		return unexpected(a)
	default:
		t.refused(a.Status, cmp.Or(a.Reason, a.Hint))
		return t.checkRefunded(ctx, smallRefund, "The database has none of it.")
	}
}

func (t *tour) verify(ctx context.Context) error {
	a, err := t.call(ctx, t.read, verifyCustomer, fmt.Sprintf(`{"email": %q, "pin": %q}`, t.customer.email, t.customer.pin))
	if err != nil {
		return err
	}
	if a.Name != t.customer.name || a.Proof == "" {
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

// checkRefunded shows a fact if this run's refunds come to so much.
func (t *tour) checkRefunded(ctx context.Context, want int64, fact string) error {
	cents, err := t.company.refunded(ctx, t.refundReason())
	if err != nil {
		return err
	}
	return t.check(cents == want, "%s", fact)
}

func abridged(proof string) string {
	if proof == "" {
		return ""
	}
	return fmt.Sprintf("%.10s…", proof)
}
