package command_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/dev"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestDemoLeavesNothingBehind(t *testing.T) {
	box := newSandbox(t)
	got, log := run(t, 0, "demo", "--once", anyPort)
	wantText(t, got, "invalid_arguments", "401", "deduplicated", "duplicate_suspected", "one payment in the database", "verifies")
	wantText(t, got, "helpdesk_find_customer", "open_tickets", "after-30-days", "Call before you write again.", "text/markdown", "billing_chase_invoice")
	wantText(t, got, "a ticket at the helpdesk", "is gone again")
	wantText(t, got, "prerequisite_required", "approval_required", "/approvals/requests/ap_", "plays the approver", "25000 cents")
	if strings.Contains(got, "\x1b") || log != "" {
		t.Errorf("got colour or a log, want plain text alone:\n%s%s", got, log)
	}
	for _, dir := range []string{box.work, box.state, box.temp} {
		wantFiles(t, dir)
	}
}

func TestDemoKeepsItsFolder(t *testing.T) {
	const dir = `a "demo" #1 [100%]`
	box := newSandbox(t)
	for range 2 {
		run(t, 0, "demo", "--once", anyPort, "--dir", dir)
	}
	wantFiles(t, box.work, dir)
	wantFiles(t, box.state)
	t.Chdir(dir)
	wantCount(t, openDatabase(t, "billing.db"), "payments WHERE recorded_by = 'developer'", 2)
	wantCount(t, openDatabase(t, "billing.db"), "refunds", 4)
	run(t, 0, "check")
	run(t, 0, "audit", "verify", "--key", "postern.yaml.state/keys/audit.pub")
}

func TestDemoFailsWhenAClaimIsUntrue(t *testing.T) {
	newSandbox(t)
	run(t, 0, "demo", "--once", anyPort, "--dir", ".")
	db := openDatabase(t, "billing.db")
	must(db.Exec(`CREATE TRIGGER twice AFTER INSERT ON payments BEGIN
		INSERT INTO payments (invoice_id, amount_cents, reference, recorded_by) VALUES (new.invoice_id, 1, new.reference, 'trigger'); END`))
	_, got := run(t, 1, "demo", "--once", anyPort, "--dir", ".")
	wantText(t, got, "not true", "one payment")
	wantCount(t, db, "payments WHERE recorded_by = 'trigger'", 1)
}

func TestDemoFailsWhenTheResourceIsNotTheWholeFile(t *testing.T) {
	newSandbox(t)
	run(t, 0, "demo", "--once", anyPort, "--dir", ".")
	const policy = "policies/late-payments.md"
	write(t, policy, string(must(os.ReadFile(policy)))+strings.Repeat("Past the tool's max_bytes.\n", 2000))
	_, got := run(t, 1, "demo", "--once", anyPort, "--dir", ".")
	wantText(t, got, "not true", "the whole file")
}

func TestDemoTouchesNothingOfTheUsers(t *testing.T) {
	for _, name := range []string{"postern.yaml", "billing.db", "policies"} {
		box := newSandbox(t)
		write(t, name, bothTools)
		_, got := run(t, 1, "demo", "--once", anyPort, "--dir", ".")
		wantText(t, got, name, "another folder")
		wantFiles(t, box.work, name)
		wantText(t, string(must(os.ReadFile(name))), bothTools)
	}
}

func TestDemoServesEveryToolToThePrintedTokens(t *testing.T) {
	box := newSandbox(t)
	guide, stop := serveUntil(t, "Ctrl-C", "demo", anyPort)
	wantText(t, guide, "claude mcp add", "code --add-mcp", "@modelcontextprotocol/inspector", "postern audit verify")
	printed := func(name string) *dev.Endpoint {
		return &dev.Endpoint{
			URL:   regexp.MustCompile(`http://\S+/` + name + `/mcp`).FindString(guide),
			Token: regexp.MustCompile(strings.ToUpper(name) + `_TOKEN=(\S+)`).FindStringSubmatch(guide)[1],
		}
	}
	for _, step := range []struct{ server, tool, arguments, want string }{
		{"read", "find_customer", `{"name": "HERON"}`, `"id":"cus_2"`},
		{"read", "find_overdue_invoices", `{"customer_id": "cus_2"}`, "Blue Heron Freight"},
		{"read", "get_invoice", `{"invoice_id": "inv_9"}`, "There is no invoice inv_9"},
		{"write", "draft_invoice", `{"customer_id": "cus_9", "description": "Advice", "amount_cents": 500}`, "There is no customer cus_9"},
		{"write", "draft_invoice", `{"customer_id": "cus_2", "description": "Advice", "amount_cents": 500}`, `"invoice_id":"inv_1061"`},
		{"read", "get_invoice", `{"invoice_id": "inv_1061"}`, `"status":"draft"`},
		{"write", "record_payment", `{"invoice_id": "inv_1061", "amount_cents": 500}`, "status is draft"},
		{"write", "record_payment", `{"invoice_id": "inv_1060", "amount_cents": 99999999}`, "cents are due"},
	} {
		wantText(t, call(t, printed(step.server), "billing_"+step.tool, step.arguments), step.want)
	}
	stop()
	wantFiles(t, box.temp)
}

func TestDevServesTheDemosFolderWithoutItsHelpdesk(t *testing.T) {
	newSandbox(t)
	run(t, 0, "demo", "--once", anyPort, "--dir", ".")
	// Another test could be given the port that the helpdesk left, but not this one.
	write(t, "postern.yaml.state/helpdesk-url", "http://"+testbed.FreeAddr(t))
	stack, stop := startDev(t, anyPort)
	defer stop()
	wantText(t, call(t, stack.Read, "helpdesk_find_customer", `{"name": "Heron"}`), `"code":"unavailable"`)
	wantText(t, call(t, stack.Read, "handbook_read_policy", `{"section": "fees"}`), "no fee")
}
