package chain

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// collector takes what a feed writes, or logs.
type collector struct {
	mu     sync.Mutex
	writes []string
}

func (c *collector) Write(text []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes = append(c.writes, string(text))
	return len(text), nil
}

func (c *collector) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(c.writes, "")
}

func (c *collector) await(t *testing.T, text string) {
	t.Helper()
	testbed.Eventually(t, text, func() bool { return strings.Contains(c.String(), text) })
}

func follow(t *testing.T, store string) (out, log *collector, ended <-chan error) {
	out, log = &collector{}, &collector{}
	reader, done := openWith(t, Options{Store: store}, patient()), make(chan error, 1)
	go func() {
		done <- reader.Feed(t.Context(), out, FeedOptions{Follow: true, Logger: slog.New(slog.NewTextHandler(log, nil))})
	}()
	return out, log, done
}

func TestAFeedStopsBetweenBatchesAndResumes(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		c := openChain(t, store)
		seed(t, c, inBatchesOf(3, payment("a"), outcome("a", "failed"), beat(), beat(), beat(), beat(), beat())...)
		out, after := &collector{}, Anchor{}
		for _, want := range []int64{3, 6, 7} {
			ctx, stop := context.WithCancel(t.Context())
			must(t, c.Feed(ctx, writerFunc(func(line []byte) { stop(); _, _ = out.Write(line) }),
				FeedOptions{After: after, Follow: true, Written: func(head Anchor) error { after = head; return nil }}))
			if report, err := verifyLines([]string{out.String()}); err != nil || report.HeadSeq != want || after.Seq != want || len(out.writes) != int(want) {
				t.Fatalf("got %+v and %v after %v, in %d writes; want %d lines that verify", report, err, after, len(out.writes), want)
			}
		}
		if out.String() != export(t, c) {
			t.Errorf("got %s, want the export", out)
		}
	})
}

func TestAFeedLeavesNoGap(t *testing.T) {
	c := openChain(t, newSQLite(t))
	seedOperations(t, c, 600)
	out := &collector{}
	err := c.Feed(t.Context(), writerFunc(func(line []byte) {
		if _, _ = out.Write(line); len(out.writes) == 1 {
			prune(t, c, oldOnes())
		}
	}), FeedOptions{Follow: true})
	wantError(t, err, "a prune has removed record 512")
	if report, err := verifyLines([]string{out.String()}); err != nil || report.HeadSeq != 511 {
		t.Errorf("got %+v and %v, want the whole batches before the gap", report, err)
	}
	for want, after := range map[string]Anchor{
		"a prune has removed record 1200": {Seq: 1199}, "has no record 5000": {Seq: 5000}, "does not link to record 1200": {1200, genesis},
	} {
		wantError(t, c.Feed(t.Context(), writerFunc(func(line []byte) { t.Errorf("got %s", line) }), FeedOptions{After: after, Follow: true}), want)
	}
	out = &collector{}
	if must(t, c.Feed(t.Context(), out, FeedOptions{After: Anchor{Seq: 1200}})); out.String() != export(t, c) {
		t.Errorf("got %s, want all that is left", out)
	}
}

func TestAFeedRidesOutAnOutageAndSeesRecordsThatWereLost(t *testing.T) {
	server := testbed.Postgres(t)
	store := server.DSN("postgres", server.NewDatabase(t))
	c := openChain(t, store)
	add(t, c, marked("first"))
	out, log, ended := follow(t, store)
	out.await(t, "first")
	server.Stop(t)
	log.await(t, "waiting for the audit store")
	server.Start(t)
	add(t, c, marked("second"))
	out.await(t, "second")
	log.await(t, "is back")
	if out.String() != export(t, c) {
		t.Errorf("got %s, want the export", out)
	}

	// A standby that lacked record 2 has taken over.
	execSQL(t, store, "DELETE FROM postern_audit WHERE seq = 2; DELETE FROM postern_audit_marks WHERE seq = 2")
	log.await(t, "the chain ends at record 1")
	restarted := openChain(t, store)
	add(t, restarted, marked("other"))
	add(t, restarted, marked("other"))
	wantError(t, <-ended, "record 3 does not link to record 2")
}
