package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Load is clients that keep sending mixed calls to any replica, and people who decide their requests.
type Load struct {
	cluster *Cluster
	cancel  context.CancelFunc
	clients sync.WaitGroup

	mu     sync.Mutex
	random *rand.Rand
	// recent holds the latest new calls, answered or not.
	recent []Call
	// success is the latest answer that was one.
	success Answer
	// waiting holds the answers whose request a person has yet to decide.
	waiting []Answer
}

// Load starts the clients. The seed chooses their calls, but not their timing.
func (c *Cluster) Load(seed uint64, clients int) *Load {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Load{cluster: c, cancel: cancel, random: rand.New(rand.NewPCG(seed, 0))}
	for range clients {
		l.clients.Go(func() {
			for ctx.Err() == nil {
				l.sendOne()
			}
		})
	}
	return l
}

// Stop waits for the calls in flight. It may be called again.
func (l *Load) Stop() {
	l.cancel()
	l.clients.Wait()
}

func (l *Load) sendOne() {
	const backOff = 20 * time.Millisecond
	replicas := l.cluster.Replicas()
	if len(replicas) == 0 {
		time.Sleep(backOff)
		return
	}
	anyReplica := func() *Replica { return replicas[rand.IntN(len(replicas))] }
	call := l.next()
	if asked, choice := l.nextDecision(); choice != "" {
		anyReplica().Decide(asked, choice)
		call = asked.Call
	}
	a := anyReplica().Send(call)
	l.remember(a)
	switch a.Code {
	case NoAnswer, "unavailable":
		time.Sleep(backOff)
	case "paused":
		time.Sleep(5 * backOff) // Such quick answers would crowd out the others.
	case "partly_done":
		if rand.IntN(2) == 0 {
			l.cluster.Refuse(call)
			anyReplica().Send(call)
		}
	}
}

func (l *Load) remember(a Answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case a.Code == Succeeded:
		l.success = a
	case a.Code == "approval_required" && l.random.IntN(4) == 0:
		l.waiting = append(l.waiting, a, a) // Two decisions then race.
	case a.Code == "approval_required":
		l.waiting = append(l.waiting, a)
	}
}

// nextDecision leaves a few requests waiting, so that every fault meets some.
func (l *Load) nextDecision() (asked Answer, _ Choice) {
	const leftWaiting = 4
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) <= leftWaiting {
		return asked, ""
	}
	at := l.random.IntN(2)
	asked = l.waiting[at]
	l.waiting = slices.Delete(l.waiting, at, at+1)
	return asked, []Choice{Approve, Approve, Approve, Approve, Deny, Withdraw}[l.random.IntN(6)]
}

// next mixes new calls with every way to send an earlier one again.
func (l *Load) next() Call {
	const remembered = 16
	l.mu.Lock()
	defer l.mu.Unlock()
	call := l.fresh()
	earlier := call
	if len(l.recent) > 0 {
		earlier = l.recent[l.random.IntN(len(l.recent))]
	}
	if answered := l.cluster.Answered(); answered > 0 && l.random.IntN(6) == 0 {
		earlier = l.cluster.answer(l.random.IntN(answered)).Call // Any fault may lie between the two.
	}
	switch l.random.IntN(16) {
	case 0, 1, 2:
		return earlier
	case 3:
		earlier.Key = call.Key
		return earlier
	case 4:
		earlier.Key = ""
		return earlier
	case 5:
		call.Caller, call.Key = earlier.Caller, earlier.Key
	case 6:
		call.Caller, call.After = earlier.Caller, earlier.Key
	case 7:
		if repeat := l.success.Call; l.success.Code == Succeeded {
			repeat.Key, repeat.RepeatOf = call.Key, l.success.Operation
			call = repeat
		}
	case 8:
		call.Key = ""
	case 9:
		call.Refuse = true
	}
	l.recent = append(l.recent[max(len(l.recent)-remembered+1, 0):], call)
	return call
}

// fresh returns a new call that contends for one of a few locks. The locks
// change every so often, since an unknown outcome keeps its own, and so does the customer.
func (l *Load) fresh() Call {
	const locks, callsPerLock, callsPerCustomer, longestMillis = 5, 30, 600, 10
	backends, answered := l.cluster.options.Backends, l.cluster.Answered()
	call := NewCall(backends[l.random.IntN(len(backends))])
	call.Caller = Callers[l.random.IntN(len(Callers))]
	call.Account = fmt.Sprintf("%d-%d", answered/(locks*callsPerLock), l.random.IntN(locks))
	call.Millis = l.random.IntN(2) * l.random.IntN(longestMillis)
	if l.cluster.options.Pages != nil {
		call.Customer, call.Gated = fmt.Sprint(customerName, answered/callsPerCustomer), l.random.IntN(16) == 0
		call.Item = call.Customer + "." + call.Item // So that no copy of a value escapes the checker.
	}
	// A task that cannot undo itself needs an operator, who is slow.
	switch chance := l.random.IntN(32); {
	case call.Backend.IsTask() && chance == 0:
		l.cluster.Refuse(call, "ship", undoOf+"hold")
	case call.Backend.IsTask() && call.Backend != Pay && chance < 6:
		l.cluster.Refuse(call, "ship")
	}
	return call
}
