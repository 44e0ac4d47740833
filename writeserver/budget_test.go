package writeserver_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/auth/login"
)

func newBudgets(t *testing.T) *gated {
	t.Helper()
	catalog, err := os.ReadFile("testdata/budgets.yaml")
	must(t, err)
	g := &gated{site: newSite(t, string(catalog))}
	g.db = g.SQLite(t, "shop.db", `CREATE TABLE refunds (cents)`)
	g.server = g.start(t)
	g.agent = g.client(t, g.server, login.Grant{Subject: "bot"})
	return g
}

// spend wants a call to end with the code, which is empty for a success.
func (g *gated) spend(t *testing.T, tool, arguments, code string) {
	t.Helper()
	if got := g.agent.Call(t.Context(), tool, arguments); code == "" {
		got.Want(t, "status", "succeeded")
	} else {
		got.Want(t, "error.code", code)
	}
}

func TestANamedBudgetIsOneAcrossToolsAndCallers(t *testing.T) {
	g := newBudgets(t)
	g.spend(t, "shop_refund", `{"text":"7","cents":60}`, "")
	g.agent = g.client(t, g.server, login.Grant{Subject: "another bot"})
	g.spend(t, "club_credit", `{"number":7.0,"cents":5}`, "over_budget")
	g.spend(t, "club_credit", `{"number":7.0,"cents":4}`, "")
	g.spend(t, "shop_refund", `{"text":"8","cents":100}`, "")
	refusal := g.agent.Call(t.Context(), "shop_refund", `{"text":"7"}`).Want(t, "error.code", "over_budget")
	if details := refusal.Get("error.details"); !regexp.MustCompile(`^{"retry_after":\d+}$`).MatchString(details) {
		t.Errorf("the refusal tells more than when to come back: %s", details)
	}

	// Neither its bounds nor a tool's expressions are a part of its name.
	for _, edit := range [][2]string{{"sum: args.cents,", "sum: args.cents + 0,"}, {"max: 100, per: 24h, by: args.text", "max: 100, per: 24h, by: string(args.text)"}} {
		g.edit(t, edit[0], edit[1])
		must(t, g.server.Reload(t.Context()))
		g.spend(t, "shop_refund", `{"text":"7"}`, "over_budget")
	}
	g.wantRefunds(t, 3)
}

func TestTwoCustomersNeverShareABudget(t *testing.T) {
	g := newBudgets(t)
	customers := []string{"7", "07", "cus_aB", "cus_Ab", "a.b@example.com", "ab@example.com", "José", "Jose", "9007199254740992", "9007199254740993", "0a1b2c3d-0000-4000-8000-00000000000f"}
	for _, customer := range customers {
		g.spend(t, "shop_refund", `{"cents":100,"text":"`+customer+`"}`, "")
	}
	g.spend(t, "shop_refund", `{"text":"0A1B2C3D-0000-4000-8000-00000000000F"}`, "over_budget")
	// A tool's own budgets are apart, even where their values meet.
	g.spend(t, "shop_gift", `{"text":"1","number":2}`, "")
	g.spend(t, "shop_gift", `{"text":"2","number":1}`, "")
	g.spend(t, "shop_gift", `{"text":"3","number":1}`, "over_budget")
	g.wantRefunds(t, len(customers)+2)
}

func TestABudgetWithNobodyToChargeRefuses(t *testing.T) {
	g := newBudgets(t)
	g.spend(t, "shop_refund", `{}`, "invalid_arguments")
	g.spend(t, "shop_refund", `{"text":""}`, "invalid_arguments")
	g.spend(t, "shop_gift", `{"text":"ann"}`, "invalid_arguments")
	g.wantRefunds(t, 0)
}

func TestAnAccountIsNamedUnderTheSecretAndOutlivesItsRotation(t *testing.T) {
	accounts := func(g *gated) []string {
		g.spend(t, "shop_refund", `{"text":"ann","cents":60}`, "")
		g.spend(t, "shop_tip", `{}`, "")
		_, export := g.chain(t)
		return regexp.MustCompile(`total:\w+`).FindAllString(export, -1)
	}
	restart := func(g *gated, secret string, previous ...string) {
		must(t, g.server.Close())
		g.WriteFile(t, "secret", secret)
		if previous != nil {
			g.WriteFile(t, "previous", previous[0])
			g.edit(t, "write: {key_ttl", "write: {previous_secrets: [{file: previous}], key_ttl")
		}
		g.server = g.start(t)
		g.agent = g.client(t, g.server, login.Grant{Subject: "bot"})
	}
	g, elsewhere, old, next := newBudgets(t), newBudgets(t), strings.Repeat("o", 32), strings.Repeat("n", 32)
	restart(g, old)
	here, there := accounts(g), accounts(elsewhere)
	if len(here) == 0 || slices.ContainsFunc(here, func(account string) bool { return slices.Contains(there, account) }) {
		t.Errorf("under two secrets the accounts are %q and %q", here, there)
	}

	// Without the old secret a write is refused, until the budget's window has passed.
	restart(g, next)
	g.spend(t, "shop_refund", `{"text":"ann","cents":41}`, "unavailable")
	until, err := time.Parse(time.RFC3339, regexp.MustCompile(`previous_secrets until (\S+),`).FindStringSubmatch(g.Logs())[1])
	if must(t, err); time.Until(until) < 24*time.Hour {
		t.Errorf("the old secret is asked for only until %s", until)
	}

	restart(g, next, old)
	g.spend(t, "shop_tip", `{}`, "over_budget")
	g.spend(t, "shop_refund", `{"text":"ann","cents":41}`, "over_budget")
	g.spend(t, "shop_refund", `{"text":"ann","cents":40}`, "")
	g.spend(t, "shop_refund", `{"text":"ann"}`, "over_budget")
	g.wantRefunds(t, 3)
}
