package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/postern-mcp/postern/tool"
)

const (
	findOverdue   = "billing_find_overdue_invoices"
	recordPayment = "billing_record_payment"
)

func (t *tour) shapedList(ctx context.Context) error {
	const days, limit = 30, 3
	list, err := t.call(ctx, t.read, findOverdue, fmt.Sprintf(`{"days_past_due": %d, "limit": %d}`, days, limit))
	if err != nil {
		return err
	}
	if len(list.Items) == 0 || len(list.Items) > limit || (list.Total > limit) != (list.NextCursor != "") {
		return unexpected(list)
	}
	t.invoice = list.Items[0]
	t.got("total %d, sum of due_cents %d, showing %d", list.Total, list.Sums.DueCents, len(list.Items))
	for _, item := range list.Items {
		t.Line("%s%s  %-20s  %6d cents  %3d days late", indent, item.ID, item.Customer, item.DueCents, item.DaysLate)
	}
	if list.Hint != "" {
		t.row(indent[2:], "hint: "+list.Hint)
	}
	invoices, cents, err := t.company.overdue(ctx, days)
	if err != nil {
		return err
	}
	return t.check(list.Total == invoices && list.Sums.DueCents == cents, "The total and the sum cover all %d invoices in the database.", invoices)
}

func (t *tour) teachingError(ctx context.Context) error {
	a, err := t.call(ctx, t.write, recordPayment, fmt.Sprintf(`{"invoice_id": %q, "amount_cents": 12.5}`, t.invoice.ID))
	if err != nil {
		return err
	}
	if !a.refusedAs(tool.InvalidArguments) {
		return unexpected(a)
	}
	t.refused(string(a.Error.Code), a.Error.Message)
	teaches := a.Error.Retry == tool.FixCall && strings.Contains(a.Error.Message, "amount_cents") && strings.Contains(a.Error.Message, "1250")
	return t.check(teaches, "It names the argument and the fix, and says retry: fix_call.")
}

func (t *tour) noWriteOnRead(ctx context.Context) error {
	t.sent("read", recordPayment)
	_, err := t.read.call(ctx, recordPayment, t.payment("sent-to-read"))
	if !errors.Is(err, mcp.ErrInvalidParams) { // JSON-RPC's -32602 is MCP's unknown tool.
		return errors.Join(errors.New("the read server did not refuse the tool as unknown"), err)
	}
	t.got("%s", t.Yellow("no such tool"))

	t.sent("write", "connect with the read server's token")
	stranger, err := connect(ctx, "write", t.stack.Write.URL, t.stack.Read.Token)
	if err == nil {
		return errors.Join(errors.New("the write server took the read server's token"), stranger.Close())
	}
	if !client.IsAuthorizationRequiredError(err) {
		return err
	}
	t.got("%s", t.Yellow("401 Unauthorized"))

	rows, err := t.company.payments(ctx, t.reference)
	if err != nil {
		return err
	}
	return t.check(rows == 0, "No payment reached the database.")
}

func (t *tour) retriedPayment(ctx context.Context) error {
	key := "pay-" + t.reference
	first, err := t.call(ctx, t.write, recordPayment, string(t.payment(key)))
	if err != nil {
		return err
	}
	if first.Status != "succeeded" || first.Deduplicated {
		return unexpected(first)
	}
	t.got("%s %s", t.Green(first.Status), first.Result)

	t.sent("write", "the same call again, as after a lost reply")
	retry, err := t.write.call(ctx, recordPayment, t.payment(key))
	if err != nil {
		return err
	}
	if !retry.Deduplicated || retry.OperationID != first.OperationID || !bytes.Equal(retry.Result, first.Result) {
		return unexpected(retry)
	}
	t.got("%s %s, deduplicated", t.Green(retry.Status), retry.Result)

	t.sent("write", "and again under a new key, as a confused model would")
	confused, err := t.write.call(ctx, recordPayment, t.payment(key+"-again"))
	if err != nil {
		return err
	}
	if !confused.refusedAs(tool.DuplicateSuspected) {
		return unexpected(confused)
	}
	t.refused(string(confused.Error.Code), confused.Error.Message)

	rows, err := t.company.payments(ctx, t.reference)
	if err != nil {
		return err
	}
	return t.check(rows == 1, "Three calls, and one payment in the database.")
}

// payment returns the arguments of this run's payment.
func (t *tour) payment(key string) jsontext.Value {
	return fmt.Appendf(nil, `{"invoice_id": %q, "amount_cents": %d, "reference": %q, "idempotency_key": %q}`,
		t.invoice.ID, min(1250, t.invoice.DueCents), t.reference, key)
}
