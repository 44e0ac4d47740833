package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"
)

// Load is clients that keep sending mixed calls to any replica.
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
	switch a := replicas[rand.IntN(len(replicas))].Send(l.next()); a.Code {
	case Succeeded:
		l.mu.Lock()
		defer l.mu.Unlock()
		l.success = a
	case NoAnswer, "unavailable":
		time.Sleep(backOff)
	}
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
// change every so often, since an unknown outcome keeps its own.
func (l *Load) fresh() Call {
	const locks, callsPerLock, longestMillis = 3, 50, 10
	backends := l.cluster.options.Backends
	call := NewCall(backends[l.random.IntN(len(backends))])
	call.Caller = Callers[l.random.IntN(len(Callers))]
	call.Account = fmt.Sprintf("%d-%d", l.cluster.Answered()/(locks*callsPerLock), l.random.IntN(locks))
	call.Millis = l.random.IntN(longestMillis)
	return call
}
