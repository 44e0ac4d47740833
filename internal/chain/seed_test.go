package chain

import (
	"slices"
	"testing"
	"time"
)

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// seed writes batches to an empty store as a replica would have, but with each
// record's own time, or else longAgo.
func seed(t testing.TB, c *Chain, batches ...[]Record) {
	t.Helper()
	must(t, c.Ping(t.Context()))
	var rows []row
	last := head{hash: genesis}
	for _, batch := range batches {
		first := last.seq + 1
		for _, record := range batch {
			record.Version, record.Seq, record.Prev = version, last.seq+1, last.hash
			if record.Time.IsZero() {
				record.Time = longAgo
			}
			r, err := newRow(&record)
			must(t, err)
			rows, last = append(rows, r), r.head()
		}
		rows[len(rows)-1].sign(testKey, first, last.seq)
	}
	for rows := range slices.Chunk(rows, 5000) {
		tx, err := c.store.lock(t.Context())
		must(t, err)
		_, err = tx.append(rows, nil)
		must(t, err)
	}
}

func inBatchesOf(n int, records ...Record) [][]Record {
	return slices.Collect(slices.Chunk(records, n))
}

func beat() Record { return Record{Event: Heartbeat} }

func intent(id string) Record {
	return Record{Event: Intent, OperationID: id, Status: "running", Marks: []string{"op:" + id}}
}

func outcome(id, status string) Record {
	return Record{Event: Outcome, OperationID: id, Status: status, Marks: []string{"op:" + id}}
}

func recent(r Record) Record {
	r.Time = longAgo.Add(time.Hour)
	return r
}

// oldOnes prunes what is from longAgo, and not what is recent.
func oldOnes() PruneOptions {
	return PruneOptions{Verify: trusting(testKey), Before: longAgo.Add(time.Hour), KeepNewest: []string{"kept"}}
}

func prune(t testing.TB, c *Chain, options PruneOptions) PruneReport {
	t.Helper()
	report, err := c.Prune(t.Context(), options)
	must(t, err)
	return report
}

// wantPruned verifies both the store and its export.
func wantPruned(t testing.TB, c *Chain, through int64) {
	t.Helper()
	stored, err := c.Verify(t.Context(), trusting(testKey))
	must(t, err)
	exported, err := verifyLines([]string{export(t, c)})
	must(t, err)
	if stored != exported || stored.PrunedSeq != through || stored.Records != stored.HeadSeq-through {
		t.Errorf("got %+v in the store and %+v in the export, want both pruned through %d", stored, exported, through)
	}
}
