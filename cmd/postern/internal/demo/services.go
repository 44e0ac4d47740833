package demo

import (
	"context"
	"fmt"
	"os"
	"strings"
)

const (
	readPolicy   = "handbook_read_policy"
	policyURI    = "handbook://late_payments"
	chaseInvoice = "billing_chase_invoice"
)

func (t *tour) namespaces(ctx context.Context) error {
	var found []item
	for _, name := range []string{"billing_find_customer", "helpdesk_find_customer"} {
		a, err := t.call(ctx, t.read, name, fmt.Sprintf(`{"name": %q}`, t.invoice.Customer))
		if err != nil {
			return err
		}
		if len(a.Items) != 1 || a.Items[0].Name != t.invoice.Customer {
			return unexpected(a)
		}
		found = append(found, a.Items[0])
		t.got("%s", found[len(found)-1].facts())
	}
	owed, err := t.company.owedBy(ctx, t.invoice.Customer)
	if err != nil {
		return err
	}
	apart := found[0].DueCents == owed && found[1].Plan != "" && t.company.helpdesk.answered.Load() == 1
	return t.check(apart, "One read the database; one called an HTTP API with its own token.")
}

// facts words what either service knows of a customer.
func (i item) facts() string {
	if i.Plan != "" {
		return fmt.Sprintf("plan %s, open_tickets %d", i.Plan, i.OpenTickets)
	}
	return fmt.Sprintf("id %s, due_cents %d", i.ID, i.DueCents)
}

func (t *tour) documentBySection(ctx context.Context) error {
	outline, err := t.call(ctx, t.read, readPolicy, `{}`)
	if err != nil {
		return err
	}
	if len(outline.Sections) < 2 || outline.Text != "" {
		return unexpected(outline)
	}
	var ids []string
	for _, section := range outline.Sections {
		ids = append(ids, section.ID)
	}
	t.got("%s", outline.Summary)
	t.row(indent[2:], "sections: "+strings.Join(ids, ", "))

	section, err := t.call(ctx, t.read, readPolicy, fmt.Sprintf(`{"section": %q}`, ids[1]))
	if err != nil {
		return err
	}
	heading, body, _ := strings.Cut(section.Text, "\n")
	if !strings.HasSuffix(heading, outline.Sections[1].Title) {
		return unexpected(section)
	}
	t.got("%s", strings.Join(strings.Fields(body), " "))
	policy, err := os.ReadFile(t.company.policy)
	if err != nil {
		return err
	}
	exact := strings.Contains(string(policy), section.Text) && len(section.Text) < len(policy)
	return t.check(exact, "That is %d of the file's %d bytes, word for word.", len(section.Text), len(policy))
}

func (t *tour) resourceAndPrompt(ctx context.Context) error {
	t.sent("read", "resource "+policyURI)
	resource, err := t.read.resource(ctx, policyURI)
	if err != nil {
		return err
	}
	t.got("%s, %d bytes", resource.MIMEType, len(resource.Text))

	arguments := map[string]string{"invoice_id": t.invoice.ID}
	t.sent("read", fmt.Sprintf(`prompt %s {"invoice_id": %q}`, chaseInvoice, t.invoice.ID))
	prompt, err := t.read.prompt(ctx, chaseInvoice, arguments)
	if err != nil {
		return err
	}
	t.got("%s", prompt)
	policy, err := os.ReadFile(t.company.policy)
	if err != nil {
		return err
	}
	return t.check(resource.Text == string(policy) && strings.Contains(prompt, t.invoice.ID), "The resource is the whole file, and the prompt names the invoice.")
}
