package chain

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestWhatStopsAPrune(t *testing.T) {
	now := time.Now().UTC()
	at := func(ago time.Duration, r Record) Record { r.Time = now.Add(-ago); return r }
	keeping := func(d time.Duration, r Record) Record { r.KeepSeconds = Seconds(d); return at(3*time.Hour, r) }
	done, replay := outcome("a", "succeeded"), Record{Event: Replayed, OperationID: "a"}
	request := Record{Event: Approval, ApprovalID: "r"}
	owing := at(3*time.Hour, Record{Event: Approval, ApprovalID: "r", Marks: []string{NoticeMark + "c"}})
	notified := func(channel string, through int) Record {
		return at(0, Record{Event: Notified, Marks: []string{NotifiedMark + channel}, State: fmt.Appendf(nil, `{"through":%d}`, through)})
	}
	pauses := func(inForce string, marks ...string) Record {
		return Record{Event: Heartbeat, Marks: append(marks, "pauses"), State: fmt.Appendf(nil, `{"in_force":[%s]}`, inForce)}
	}
	for name, test := range map[string]struct {
		records   []Record
		retention time.Duration
		through   int64
		stoppedBy string
	}{
		"not a young record":            {records: []Record{beat(), at(0, beat())}, through: 1},
		"not a write that was running":  {records: []Record{beat(), intent("a"), at(0, done)}, through: 1},
		"a write that was settled late": {records: []Record{beat(), intent("a"), outcome("a", "unknown"), at(0, done)}, through: 1, stoppedBy: "has a later record, 4"},
		"an unfinished task":            {records: []Record{beat(), intent("a"), outcome("a", "partly_done")}, through: 1, stoppedBy: `"a" is partly done`},
		"a task between two steps":      {records: []Record{beat(), intent("a"), outcome("a", "step_succeeded")}, through: 1, stoppedBy: `"a" is running`},
		"a window that was longer":      {records: []Record{beat(), keeping(4*time.Hour, request)}, through: 1, stoppedBy: "as it was when the record was made"},
		"not one that is over":          {records: []Record{beat(), keeping(2*time.Hour, request)}, through: 2},
		"a window that is longer now":   {records: []Record{beat(), keeping(time.Hour, request)}, retention: 4 * time.Hour, through: 1, stoppedBy: "the catalog's write.key_ttl"},
		"a replay's key":                {records: []Record{beat(), intent("a"), done, keeping(4*time.Hour, replay)}, through: 1, stoppedBy: "later record, 4, that may bear"},
		"not a replay that binds none":  {records: []Record{intent("a"), done, at(time.Hour, replay)}, retention: time.Minute, through: 2},
		"a notice, with its request":    {records: []Record{beat(), request, owing, notified("c", 2), notified("other", 3)}, through: 1, stoppedBy: "record 3 owes a notice"},
		"not one that was sent":         {records: []Record{beat(), request, owing, notified("c", 3)}, through: 3},
		"not one that will never be":    {records: []Record{at(NoticeLife, owing)}, through: 1},
		"the list of pauses":            {records: []Record{pauses(`{"id":1}`, "pause:1"), pauses("")}, through: 1, stoppedBy: "record 2 has the pauses"},
		"a pause's reason":              {records: []Record{beat(), pauses(`{"id":2}`, "pause:2"), at(0, pauses(`{"id":2}`))}, through: 1, stoppedBy: "record 2 has the pauses"},
		"not a pause that was repeated": {records: []Record{pauses(`{"id":1}`, "pause:1"), at(0, pauses(`{"id":1}`, "pause:1"))}, through: 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := openChain(t, newSQLite(t))
			seed(t, c, inBatchesOf(1, test.records...)...)
			got := prune(t, c, PruneOptions{Verify: trusting(testKey), Before: now.Add(-2 * time.Hour), Retention: test.retention})
			if got.Records != test.through || got.Stopped != (test.stoppedBy != "") || !strings.Contains(got.KeptBecause, test.stoppedBy) {
				t.Errorf("got %+v, want %d records, and stopped by %q", got, test.through, test.stoppedBy)
			}
			wantPruned(t, c, test.through)
		})
	}
}
