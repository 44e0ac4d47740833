package operation

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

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
	// The first half of a good write is counted apart, or enough of them would hide an attempt at a bad one.
	if why.Code == tool.ApprovalRequired || (why.Code == tool.ConfirmationRequired && a.Command.Confirmation == "") {
		record.Code = string(why.Code)
	}
	if !a.refusalRecorded {
		j.recordRefusal(a.span, record, func() chain.Record { return a.refusalRecord(why) })
	}
}

// RecordStray is RecordRefusal for a request that calls none of the catalog's
// tools. Nothing masks its arguments or cuts them short.
func (j *Journal) RecordStray(ctx context.Context, call tool.Call, arguments value.Object, why *tool.Error) {
	record := chain.Record{Event: chain.Refused, Status: refusedStatus, Caller: recordedCaller(call.Caller)}
	j.recordRefusal(trace.SpanFromContext(ctx), record, func() chain.Record {
		record.Tool, record.Arguments, record.TraceID, record.Reference = call.Tool, value.JSON(arguments), call.TraceID, call.Reference
		record.Code, record.Reason = string(why.Code), why.Message
		return record
	})
}

// recordRefusal appends the whole record, or else counts it with those like counted.
func (j *Journal) recordRefusal(within trace.Span, counted chain.Record, whole func() chain.Record) {
	if j.loops.counts(counted, true, j.recordCountsLater) {
		return
	}
	ctx, cancel := j.storeContext(within)
	defer cancel()
	if _, err := j.chain.Append(ctx, chain.Entry{Record: whole()}); err != nil {
		j.loops.add(counted, 1, j.recordCountsLater)
	}
}

func (a *Attempt) refusalRecord(why *tool.Error) chain.Record {
	record := a.bareRecord(chain.Refused, refusedStatus)
	bounded, _ := value.Clip(a.maskedArguments(), maxRecordedBytes)
	record.Arguments, record.Preview = value.JSON(bounded), a.recordedPreview()
	record.OperationID, record.Code, record.Reason = why.OperationID, string(why.Code), a.journal.maskText(why.Message, a.sensitive())
	record.Marks = a.key().marks(refusedMark)
	if id := a.Command.Approval; id != "" {
		record.ApprovalID, record.Marks = id, append(record.Marks, obstacleMark+id)
	} else if record.ApprovalID = why.ApprovalID; why.ApprovalID != "" {
		record.Marks = append(record.Marks, a.WaitsMarks()...)
	}
	return record
}

// RefuseSpending records a refusal that uses up a permit, as an intent would. It
// returns the refusal only once that is durable, and is never merely counted.
func (a *Attempt) RefuseSpending(ctx context.Context, why *tool.Error, permit Permit) error {
	record := a.refusalRecord(why)
	record.Marks, record.KeepSeconds = append(record.Marks, permit.Marks...), chain.Seconds(a.Tool.Retention())
	return a.Ask(context.WithoutCancel(ctx), func(ctx context.Context, store Chain) error {
		_, err := store.Append(ctx, chain.Entry{
			Record: record,
			Reads:  slices.Concat(permit.Reads, permit.Marks),
			Guard: func(ctx context.Context, view chain.View, record *chain.Record) error {
				return permit.Recheck(ctx, view, record.Time)
			},
		})
		if err != nil {
			return err
		}
		a.refusalRecorded = true
		return why
	})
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
	issuer, subject, code string
	event                 chain.Event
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
	key := tallyKey{r.Caller.Issuer, r.Caller.Subject, r.Code, r.Event}
	if l.tallies[key] == nil {
		l.tallies[key] = &tally{record: chain.Record{Event: r.Event, Status: r.Status, Code: r.Code, Caller: r.Caller}}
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
