package chain

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
)

// Whatever two replicas view and append, in any order, a guard is shown the newest record of each mark.
func TestAGuardSeesTheNewestRecordWhoeverWroteIt(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		replicas, random, newest := []*Chain{openChain(t, store), openChain(t, store)}, rand.New(rand.NewPCG(1, 2)), map[string]int64{}
		for range 400 {
			c, read, written := replicas[random.IntN(8)/7], fmt.Sprint(random.IntN(20)), fmt.Sprint(random.IntN(20))
			if random.IntN(2) == 0 {
				_, err := c.View(t.Context(), read)
				must(t, err)
				continue
			}
			entry := marked(written)
			entry.Reads, entry.Guard = []string{read}, func(ctx context.Context, view View, _ *Record) error {
				var got int64
				for record, err := range view.Marked(ctx, read) {
					must(t, err)
					got = record.Seq
					break
				}
				if got != newest[read] {
					t.Errorf("the newest record of %s is %d, and the guard saw %d", read, newest[read], got)
				}
				return nil
			}
			newest[written] = add(t, c, entry).Seq
		}
	})
}

func TestALookUpThatWasOvertakenTeachesNothing(t *testing.T) {
	var k known
	at := func(seq int64, key string) lookup {
		return lookup{head: head{seq, "h"}, newest: map[string]*row{key: nil}}
	}
	k.learn(at(5, "a"), true)
	k.learn(at(4, "b"), false)
	k.appended([]row{{columns: columns{seq: 6}, link: link{hash: "h"}, keys: []string{"c"}}})
	k.learn(at(5, "c"), false)
	if _, answered := k.lookUp(head{6, "h"}, []string{"b"}); answered {
		t.Error("it vouches for a mark that record 5 may have")
	}
	if found, _ := k.lookUp(head{6, "h"}, []string{"a", "c"}); found.newest["c"] == nil {
		t.Error("it has lost record 6")
	}
}
