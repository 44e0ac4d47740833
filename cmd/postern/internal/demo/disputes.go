package demo

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/postern-mcp/postern/tool"
)

const (
	disputeInvoice = "helpdesk_dispute_invoice"

	// The helpdesk has room for a ticket of the first one's customer, and none for the second's.
	withRoom, withoutRoom = "inv_1008", "inv_1007"
)

func (t *tour) finishedOrUndone(ctx context.Context) error {
	complaint := "Billed twice, " + t.reference
	dispute := func(invoice string) (answer, error) {
		return t.call(ctx, t.write, disputeInvoice, fmt.Sprintf(`{"invoice_id": %q, "complaint": %q}`, invoice, complaint))
	}
	finished, err := dispute(withRoom)
	if err != nil {
		return err
	}
	if finished.Status != "succeeded" {
		return unexpected(finished)
	}
	t.got("%s %s", t.Green(finished.Status), finished.Result)
	rows, firstID, err := t.company.disputes(ctx, withRoom, complaint)
	if err != nil {
		return err
	}
	if err := t.check(rows == 1 && t.company.helpdesk.ticketsAbout(withRoom) == 1, "One call: a row in the database, and a ticket at the helpdesk."); err != nil {
		return err
	}

	refused, err := dispute(withoutRoom)
	if err != nil {
		return err
	}
	var details struct {
		Undone []string `json:"undone"`
	}
	if !refused.refusedAs(tool.Rejected) || json.Unmarshal(refused.Error.Details, &details) != nil || !slices.Equal(details.Undone, []string{"dispute"}) {
		return unexpected(refused)
	}
	t.refused(string(refused.Error.Code), refused.Error.Message)
	rows, lastID, err := t.company.disputes(ctx, withoutRoom, complaint)
	if err != nil {
		return err
	}
	isUndone := lastID == firstID+1 && rows == 0 && t.company.helpdesk.ticketsAbout(withoutRoom) == 0
	return t.check(isUndone, "Row %d was committed and is gone again, and there is no ticket.", lastID)
}
