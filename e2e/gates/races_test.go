package gates

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const races = 100

// race starts the runners together, and returns what each gave.
func race[T any](runners int, run func(runner int) T) []T {
	results, start := make([]T, runners), make(chan struct{})
	var running sync.WaitGroup
	for i := range runners {
		running.Go(func() {
			<-start
			results[i] = run(i)
		})
	}
	close(start)
	running.Wait()
	return results
}

func TestApproveRacesDeny(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	clerk := s.agent(t, "clerk")
	people := []harness.Session{s.signIn(t, "finance-1", s.pages+"/").Session(), s.signIn(t, "finance-2", s.pages+"/").Session()}
	var approved []string
	for round := range races {
		memo := fmt.Sprintf("%03d", round)
		refund := fmt.Sprintf(`"payment":1,"memo":%q`, memo)
		link := clerk.ask(t, "shop_refund", refund)
		approver := round % 2
		decisions := []string{"deny", "deny"}
		decisions[approver] = "approve"
		got := race(2, func(i int) int { return people[i].Decide(s.pageAddrs[i], link, decisions[i]) })
		if !slices.Contains(got, harness.DecisionTaken) || !slices.Contains(got, harness.DecisionRefused) {
			t.Fatalf("in round %d, %q gave %d; want one taken and one refused", round, decisions, got)
		}
		if reply := clerk.call(1, "shop_refund", refund); got[approver] == harness.DecisionTaken {
			reply.Result(t)
			approved = append(approved, memo)
		} else {
			reply.Error(t, "approval_denied")
		}
	}
	t.Logf("approving won %d of %d races", len(approved), races)
	s.Database.Want(t, "SELECT memo FROM effects ORDER BY memo", strings.Join(approved, "\n"))

	decided := map[harness.JSON]int{}
	for _, record := range s.records(t, "approval") {
		if record.Get("status") != `"pending"` {
			decided[record.Get("state.approval_id")]++
		}
	}
	for id, decisions := range decided {
		if decisions != 1 {
			t.Errorf("the chain has %d decisions on %s", decisions, id)
		}
	}
	if len(decided) != races {
		t.Errorf("the chain has decisions on %d requests, want %d", len(decided), races)
	}
}

func TestTwoCallsRaceForOneApproval(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	clerk, approver := s.agent(t, "clerk"), s.signIn(t, "finance-1", s.pages+"/").Session()
	for round := range races {
		refund := fmt.Sprintf(`"payment":1,"memo":"%d"`, round)
		link := clerk.ask(t, "shop_refund", refund)
		race(3, func(i int) (_ harness.Reply) {
			if i < 2 {
				return clerk.call(i, "shop_refund", refund)
			}
			if got := approver.Decide(s.pageAddrs[round%2], link, "approve"); got != harness.DecisionTaken {
				t.Errorf("in round %d, approving gave %d", round, got)
			}
			return
		})
		testbed.Eventually(t, "the write to succeed", func() bool { return strings.Contains(approver.Get(link), "The write succeeded") })
	}
	s.Database.Want(t, "SELECT count(*), count(DISTINCT memo) FROM effects", fmt.Sprintf("%d|%[1]d", races))
	if got := len(s.records(t, "intent")); got != races {
		t.Errorf("the chain has %d intents, want %d", got, races)
	}
}

func TestRacingCallsSpendABudgetExactly(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	// Each caller has a budget, and so a race, of their own.
	for _, subject := range []string{"first", "second", "third"} {
		caller, ran := s.agent(t, subject), 0
		for _, reply := range race(20, func(i int) harness.Reply {
			return caller.call(i%2, "shop_voucher", fmt.Sprintf(`"memo":"%s %d"`, subject, i))
		}) {
			if reply.Code() != "over_budget" {
				reply.Result(t)
				ran++
			}
		}
		if ran != 5 {
			t.Errorf("%d of the %s caller's calls ran, want 5", ran, subject)
		}
		s.Database.Want(t, "SELECT count(*) FROM effects WHERE memo LIKE '"+subject+" %'", "5")
	}
}

func TestRacingCallsOverTwoToolsSpendOneCustomersBudget(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	bots := []*agent{s.agent(t, "first"), s.agent(t, "second"), s.agent(t, "third")}
	// Each call is worth 500 of 3500, and each tool meets each replica.
	spend := func(bot *agent, i int) harness.Reply {
		if i/2%2 == 0 {
			return bot.call(i%2, "shop_goodwill", fmt.Sprintf(`"memo":"%d","cents":500`, i))
		}
		return bot.call(i%2, "shop_coupon", fmt.Sprintf(`"memo":"%d","euros":5`, i))
	}
	ran := 0
	for _, reply := range race(20, func(i int) harness.Reply { return spend(bots[i%3], i) }) {
		if reply.Code() != "over_budget" {
			reply.Result(t)
			ran++
		}
	}
	if ran != 7 {
		t.Errorf("%d calls ran, want 7", ran)
	}

	other, who := *bots[0], harness.Identity{Subject: "first", Scopes: []string{"shop:read"}}
	other.proof = s.read.As(t, who).Call("shop_verify", `{"email":"two@example.com","postcode":"B2"}`).Result(t).Get("proof").Text()
	for i := range 7 {
		spend(&other, i).Result(t)
	}
	spend(&other, 7).Error(t, "over_budget")
	s.Database.Want(t, "SELECT customer, sum(cents) FROM effects GROUP BY 1 ORDER BY 1", "1|3500\n2|3500")
	if got := len(s.records(t, "intent")); got != 14 {
		t.Errorf("the chain has %d intents, want 14", got)
	}
}
