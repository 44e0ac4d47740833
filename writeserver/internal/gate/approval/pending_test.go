package approval

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

// queueRecords is a chain of nothing but requests and decisions, which counts those that are read.
type queueRecords struct {
	chain.View

	records []chain.Record
	read    int
}

func (v *queueRecords) Marked(context.Context, string) iter.Seq2[chain.Record, error] {
	return func(yield func(chain.Record, error) bool) {
		for _, record := range slices.Backward(v.records) {
			if v.read++; !yield(record, nil) {
				return
			}
		}
	}
}

// add makes or denies one of a few requests, which may have been made before.
func (v *queueRecords) add(t *testing.T, random *rand.Rand, now time.Time) {
	n := random.IntN(30)
	asker, s := fmt.Sprint(askerMark, n%3), state{ID: fmt.Sprint("request-", n), Expires: now.Add(50 * time.Second)}
	waiting, status := map[string]time.Time{s.ID: s.Expires}, Pending
	for _, earlier := range slices.Backward(v.records) {
		if e, _ := readEntry(earlier); slices.Contains(earlier.Marks, asker) {
			maps.Copy(waiting, e.state.Waiting)
			break
		}
	}
	if random.IntN(2) == 0 {
		status = Denied
		delete(waiting, s.ID)
	}
	record := chain.Record{Version: 2, Seq: int64(len(v.records) + 1), Time: now}
	if err := s.write(&record, status, []string{asker}, waiting); err != nil {
		t.Fatal(err)
	}
	v.records = append(v.records, record)
}

func TestALookAtTheQueueReadsOnlyWhatIsNewAndMissesNothing(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 0)), time.Now()
	clock := func() time.Time { return now }
	view, kept, found := &queueRecords{}, &Queue{Now: clock}, 0
	for range 500 {
		lost, added := random.IntN(20) == 0, random.IntN(4)
		if lost { // As a failover does that loses a commit.
			view.records = view.records[:max(len(view.records)-1, 0)]
		}
		for range added {
			now = now.Add(time.Second)
			view.add(t, random, now)
		}
		view.read = 0
		got, err := kept.pending(t.Context(), view)
		if err != nil || (!lost && view.read > added+1) {
			t.Fatalf("it read %d records after %d new ones, and gave %v", view.read, added, err)
		}
		if want, _ := (&Queue{Now: clock}).pending(t.Context(), view); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		found += len(got)
	}
	if found == 0 {
		t.Error("no request was ever pending")
	}
}

func TestRequestsAreListedAgainOnceAFastClockIsSetRight(t *testing.T) {
	random, now := rand.New(rand.NewPCG(1, 0)), time.Now()
	clock := func() time.Time { return now }
	view, kept := &queueRecords{}, &Queue{Now: clock}
	for range 40 {
		now = now.Add(time.Second)
		view.add(t, random, now)
	}
	right := now
	want, _ := kept.pending(t.Context(), view)
	for _, ahead := range []time.Duration{30 * time.Second, time.Minute, time.Hour} {
		now = right.Add(ahead)
		if _, err := kept.pending(t.Context(), view); err != nil {
			t.Fatal(err)
		}
		now = right
		if got, err := kept.pending(t.Context(), view); err != nil || len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("after the clock was %v ahead, got %v, %v; want %v", ahead, got, err, want)
		}
	}
}
