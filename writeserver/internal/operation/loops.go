package operation

import (
	"fmt"
	"sync"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

// A caller's refusals beyond this rate are counted in one record, and so are
// their replays, so that a looping model cannot fill the chain.
const (
	mostRecorded = 100
	countPeriod  = time.Minute
)

const refusedStatus = "refused"

// RecordRefusal records a call that ended before its intent. One that the
// chain cannot take now is counted, and the count is recorded when it can.
func (a *Attempt) RecordRefusal(why *tool.Error) {
	a.count(refusedStatus)
	j, record := a.journal, a.bareRecord(chain.Refused, refusedStatus)
	if j.loops.counts(record, true, j.recordCountsLater) {
		return
	}
	bounded, _ := value.Clip(a.maskedArguments(), maxRecordedBytes)
	record.Arguments = value.JSON(bounded)
	record.OperationID, record.Code, record.Reason = why.OperationID, string(why.Code), j.maskText(why.Message, a.sensitive())
	record.Marks = Marked(refusedMark, current(a.keys))
	ctx, cancel := j.storeContext(a.span)
	defer cancel()
	if _, err := j.chain.Append(ctx, chain.Entry{Record: record}); err != nil {
		j.loops.add(record, 1, j.recordCountsLater)
	}
}

func (j *Journal) recordCountsLater() *time.Timer {
	return time.AfterFunc(countPeriod, func() { j.recordCounts(false) })
}

// recordCounts ends the period, with one record for each count.
func (j *Journal) recordCounts(closing bool) {
	for _, tally := range j.loops.reset() {
		record := tally.record
		if record.Count == 0 {
			continue
		}
		what := map[chain.Event]string{chain.Refused: "refusals", chain.Replayed: "replays"}[record.Event]
		record.Reason = fmt.Sprintf("%d %s that were not recorded one by one", record.Count, what)
		ctx, cancel := j.storeContext(nil)
		_, err := j.chain.Append(ctx, chain.Entry{Record: record})
		cancel()
		if err != nil {
			j.log.Error(what+" could not be recorded", "caller", record.Caller.Subject, "count", record.Count, "error", err)
			if !closing && j.life.Err() == nil {
				j.loops.add(record, record.Count, j.recordCountsLater)
			}
		}
	}
}

// loops is the callers' refusals and replays in the current period, which starts with the first of them.
type loops struct {
	mu      sync.Mutex
	tallies map[tallyKey]*tally
	period  *time.Timer
}

type tallyKey struct {
	issuer, subject string
	event           chain.Event
}

type tally struct {
	recorded int
	// record counts the rest.
	record chain.Record
}

// counts reports whether it has counted the record, which is otherwise to be
// appended. It counts none that is not dispensable.
func (l *loops) counts(record chain.Record, dispensable bool, start func() *time.Timer) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tallyOf(record, start)
	if t.recorded < mostRecorded || !dispensable {
		t.recorded++
		return false
	}
	t.record.Count++
	return true
}

func (l *loops) add(record chain.Record, count int, start func() *time.Timer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tallyOf(record, start).record.Count += count
}

func (l *loops) tallyOf(r chain.Record, start func() *time.Timer) *tally {
	if l.tallies == nil {
		l.tallies, l.period = map[tallyKey]*tally{}, start()
	}
	key := tallyKey{r.Caller.Issuer, r.Caller.Subject, r.Event}
	if l.tallies[key] == nil {
		l.tallies[key] = &tally{record: chain.Record{Event: r.Event, Status: r.Status, Caller: r.Caller}}
	}
	return l.tallies[key]
}

func (l *loops) reset() map[tallyKey]*tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	tallies := l.tallies
	if l.tallies = nil; tallies != nil {
		l.period.Stop()
	}
	return tallies
}
