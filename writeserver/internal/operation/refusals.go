package operation

import (
	"fmt"
	"sync"
	"time"

	audit "github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// A caller's refusals beyond this rate are counted in one record, so that a
// looping model cannot fill the chain.
const (
	refusalsRecorded = 100
	refusalPeriod    = time.Minute
)

const refusedStatus = "refused"

// RecordRefusal records a call that ended before its intent. One that the
// chain cannot take now is counted, and the count is recorded when it can.
func (a *Attempt) RecordRefusal(why *tool.Error) {
	a.count(refusedStatus)
	record := a.record(audit.Refused, refusedStatus)
	if !a.refusals.admit(record.Caller, a.flushLater) {
		return
	}
	bounded, _ := value.Clip(a.request.Arguments, maxRecordedBytes)
	record.Arguments = value.JSON(bounded)
	record.OperationID, record.Code, record.Reason = why.OperationID, string(why.Code), a.maskText(why.Message, a.request.Sensitive)
	record.Marks = marked(refusedMark, current(a.keys))
	ctx, cancel := a.storeContext(a.request.Span)
	defer cancel()
	if _, err := a.chain.Append(ctx, audit.Entry{Record: record}); err != nil {
		a.refusals.add(record.Caller, 1, a.flushLater)
	}
}

func (k *Keeper) flushLater() *time.Timer {
	return time.AfterFunc(refusalPeriod, func() { k.flushRefusals(false) })
}

// flushRefusals ends the period, with one record for each caller that has a count.
func (k *Keeper) flushRefusals(closing bool) {
	for _, tally := range k.refusals.reset() {
		if tally.unrecorded == 0 {
			continue
		}
		ctx, cancel := k.storeContext(nil)
		_, err := k.chain.Append(ctx, audit.Entry{Record: audit.Record{
			Event: audit.Refused, Status: refusedStatus, Caller: tally.caller, Count: tally.unrecorded,
			Reason: fmt.Sprintf("%d refusals that were not recorded one by one", tally.unrecorded),
		}})
		cancel()
		if err != nil {
			k.log.Error("refusals could not be recorded", "caller", tally.caller.Subject, "count", tally.unrecorded, "error", err)
			if !closing && k.life.Err() == nil {
				k.refusals.add(tally.caller, tally.unrecorded, k.flushLater)
			}
		}
	}
}

// refusalCounts is the callers' refusals in the current period, which starts
// with the first of them.
type refusalCounts struct {
	mu      sync.Mutex
	tallies map[audit.Caller]*tally
	period  *time.Timer
}

type tally struct {
	caller               audit.Caller
	recorded, unrecorded int
}

// admit reports whether a refusal gets a record of its own, and else counts it.
func (c *refusalCounts) admit(caller audit.Caller, start func() *time.Timer) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tallyOf(caller, start)
	if t.recorded < refusalsRecorded {
		t.recorded++
		return true
	}
	t.unrecorded++
	return false
}

func (c *refusalCounts) add(caller audit.Caller, count int, start func() *time.Timer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tallyOf(caller, start).unrecorded += count
}

func (c *refusalCounts) tallyOf(caller audit.Caller, start func() *time.Timer) *tally {
	if c.tallies == nil {
		c.tallies, c.period = map[audit.Caller]*tally{}, start()
	}
	principal := audit.Caller{Issuer: caller.Issuer, Subject: caller.Subject}
	if c.tallies[principal] == nil {
		c.tallies[principal] = &tally{caller: caller}
	}
	return c.tallies[principal]
}

func (c *refusalCounts) reset() map[audit.Caller]*tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	tallies := c.tallies
	if c.tallies = nil; tallies != nil {
		c.period.Stop()
	}
	return tallies
}
