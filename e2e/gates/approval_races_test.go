package gates

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// The statuses that a request's records, and then its write's, may have in turn.
const (
	ran               = "pending approved running succeeded"
	withdrawnFirst    = "pending withdrawn"
	withdrawnApproved = "pending approved withdrawn"
	cutShort          = "pending approved running unknown"
	// foundLate is a write that was taken for dead, since its replica was too slow to renew its lease.
	foundLate = cutShort + " succeeded"
)

// history is what the chain has of one request.
type history struct {
	trail   string
	started time.Time
}

// histories waits until no request is approved without having started, and no write is running.
func (s *treasury) histories(t *testing.T, isOver func(trail string) bool) map[string]history {
	t.Helper()
	var all map[string]history
	testbed.Eventually(t, "each approved request to start, and its write to end", func() bool {
		all = map[string]history{}
		for _, record := range s.Records(t) {
			event, id := record.Get("event").Text(), record.Get("approval_id").Text()
			if id == "" || (event != "approval" && event != "intent" && event != "outcome") {
				continue
			}
			h := all[id]
			if h.trail = strings.TrimSpace(h.trail + " " + record.Get("status").Text()); event == "intent" {
				harness.Must(t, h.started.UnmarshalText([]byte(record.Get("time").Text())))
			}
			all[id] = h
		}
		return !slices.ContainsFunc(slices.Collect(maps.Values(all)), func(h history) bool { return !isOver(h.trail) })
	})
	s.Verify(t).Succeeded(t)
	return all
}

func hasEnded(trail string) bool {
	return !strings.HasSuffix(trail, "approved") && !strings.HasSuffix(trail, "running") && !strings.HasSuffix(trail, "unknown")
}

// raceApprovals races 100 approvals on one replica against a rival on the other, in lanes side by side.
// Each lane holds back whichever side won last, so its races stay close and go both ways on any machine.
// The rival reports whether it won. The result has that for each request.
func raceApprovals(t *testing.T, rival func(t *testing.T, clerk harness.Client, r request) (won bool)) (*treasury, map[request]bool) {
	const lanes = 4
	s, first := newTreasury(t, nil)
	replicas := [2]replica{first, s.start(t)}
	clerks := [2]harness.Client{first.as(t, "clerk"), replicas[1].as(t, "clerk")}
	approver := s.signIn(t, "finance-1", s.pages+"/").Session()
	var mu sync.Mutex
	rivalWon := map[request]bool{}
	race(lanes, func(lane int) bool {
		return t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			var rivalsDelay, step time.Duration
			for round := range races / lanes {
				r := askFor(t, clerks[round%2], fmt.Sprintf("%d-%d", lane, round))
				decided := make(chan int, 1)
				time.AfterFunc(-rivalsDelay, func() { decided <- approver.Decide(replicas[lane%2].pagesAddr, r.link, "approve") })
				time.Sleep(rivalsDelay)
				won := rival(t, clerks[1-lane%2], r)
				if got := <-decided; got != harness.DecisionTaken && (got != harness.DecisionRefused || !won) {
					t.Errorf("approving %s gave %d", r.memo, got)
				}
				switch {
				case step != 0 && won == (step > 0):
					step *= 2
				case won:
					step = time.Millisecond
				default:
					step = -time.Millisecond
				}
				rivalsDelay = max(-2*time.Second, min(rivalsDelay+step, 2*time.Second))
				mu.Lock()
				rivalWon[r] = won
				mu.Unlock()
			}
		})
	})
	wins := len(slices.DeleteFunc(slices.Collect(maps.Values(rivalWon)), func(won bool) bool { return !won }))
	if t.Logf("the rival won %d of %d races", wins, len(rivalWon)); wins == 0 || wins == races || len(rivalWon) != races {
		t.Fatalf("want %d races, and each side to win some", races)
	}
	return s, rivalWon
}

func TestAnApprovalRacesTheRepeatedCall(t *testing.T) {
	t.Parallel()
	s, requests := raceApprovals(t, func(t *testing.T, clerk harness.Client, r request) bool {
		switch reply := clerk.Call("treasury_pay", r.arguments); reply.Code() {
		case "approval_required":
			reply.Error(t, "approval_required").Want(t, "details.approval_id", harness.JSONf("%q", r.id))
			return true
		case "in_progress":
		default:
			reply.Result(t).Want(t, "deduplicated", "true")
		}
		return false
	})
	histories, effects := s.histories(t, hasEnded), s.effects(t)
	for r := range requests {
		if trail := histories[r.id].trail; (trail != ran && trail != foundLate) || effects[r.memo] != 1 {
			t.Errorf("%s: got %q and %d effects, want %q and 1", r.memo, trail, effects[r.memo], ran)
		}
	}
	if len(histories) != races {
		t.Errorf("got %d requests, want %d", len(histories), races)
	}
}

func TestAnApprovalRacesAWithdrawal(t *testing.T) {
	t.Parallel()
	s, requests := raceApprovals(t, func(t *testing.T, clerk harness.Client, r request) bool {
		reply := clerk.Call("postern_withdraw_request", harness.JSONf(`{"approval_id":%q}`, r.id))
		if reply.Code() == "rejected" {
			return false
		}
		reply.Result(t).Want(t, "status", `"withdrawn"`)
		return true
	})
	histories, effects, seen := s.histories(t, hasEnded), s.effects(t), map[string]int{}
	for r, withdrawn := range requests {
		trails, want := []string{ran, foundLate}, 1
		if withdrawn {
			trails, want = []string{withdrawnFirst, withdrawnApproved}, 0
		}
		trail := histories[r.id].trail
		if seen[trail]++; !slices.Contains(trails, trail) || effects[r.memo] != want {
			t.Errorf("%s: got %q and %d effects, want one of %q and %d", r.memo, trail, effects[r.memo], trails, want)
		}
	}
	t.Logf("got %v", seen)
}

// Each kill comes when the first of five approvals reaches a point, and so finds the other four wherever they are.
func TestApprovalsRaceASIGKILL(t *testing.T) {
	t.Parallel()
	const perKill = 5
	points := []string{"looked-up", "claimed", "intent-recorded", "steps-run", "outcome-recorded"}
	s, survivor := newTreasury(t, nil)
	approver := s.signIn(t, "finance-1", s.pages+"/").Session()
	deaths, lost := map[request]time.Time{}, map[request]bool{}
	for kill := range races / perKill {
		// A request that was never approved goes on waiting, and one caller may have only so many.
		victim, clerk := s.start(t), survivor.as(t, fmt.Sprint("clerk-", kill))
		var requests []request
		for i := range perKill {
			requests = append(requests, askFor(t, clerk, fmt.Sprintf("%d-%d", kill, i)))
		}
		awaitDeath := victim.killAt(t, points[kill%len(points)])
		answers := race(perKill, func(i int) int { return approver.Decide(victim.pagesAddr, requests[i].link, "approve") })
		// On a stalled machine the survivor may take over all five, and leave the victim no point to reach.
		for late := time.Now().Add(3 * time.Second); !victim.Exited() && len(requests) < 3*perKill; time.Sleep(time.Millisecond) {
			if time.Now().After(late) {
				r := askFor(t, clerk, fmt.Sprintf("%d-%d", kill, len(requests)))
				requests, answers = append(requests, r), append(answers, approver.Decide(victim.pagesAddr, r.link, "approve"))
				late = time.Now().Add(3 * time.Second)
			}
		}
		awaitDeath()
		for i, r := range requests {
			deaths[r], lost[r] = time.Now(), answers[i] != harness.DecisionTaken
		}
	}

	histories := s.histories(t, func(trail string) bool { return hasEnded(trail) || trail == cutShort })
	effects, seen := s.effects(t), map[string]int{}
	for r, death := range deaths {
		h, n := histories[r.id], effects[r.memo]
		switch succeeded := h.trail == ran || h.trail == foundLate; {
		case h.trail == "pending" && n == 0 && lost[r]:
			seen["before the approval"]++
		case succeeded && n == 1 && h.started.After(death):
			seen["between the approval and the intent"]++
		case h.trail == cutShort && n <= 1:
			seen["between the intent and the outcome"]++
		case succeeded && n == 1:
			seen["after the outcome"]++
		default:
			t.Errorf("%s: got %q and %d effects", r.memo, h.trail, n)
		}
	}
	t.Logf("the kills came %v", seen)
	for _, when := range []string{"between the approval and the intent", "between the intent and the outcome", "after the outcome"} {
		if seen[when] == 0 {
			t.Errorf("no kill came %s", when)
		}
	}
}
