package chain

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"database/sql"
	"errors"
	"iter"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/internal/testing/testbed"
)

var (
	suite     testbed.Suite
	postgres  = testbed.Shared(&suite, testbed.Postgres)
	pgbouncer = testbed.Shared(&suite, func(t testing.TB) *testbed.Pooler { return testbed.PgBouncer(t, postgres(t), testbed.ForgetsSessions) })

	testKey  = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	otherKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, ed25519.SeedSize))

	errTaken = errors.New("the mark is taken")
)

func TestMain(m *testing.M) {
	defer suite.Close()
	m.Run()
}

func trusting(keys ...ed25519.PrivateKey) VerifyOptions {
	var options VerifyOptions
	for _, key := range keys {
		options.Keys = append(options.Keys, key.Public().(ed25519.PublicKey))
	}
	return options
}

func newSQLite(t testing.TB) string { return "sqlite:" + filepath.Join(t.TempDir(), "audit.db") }

func newPostgres(t testing.TB) string {
	return postgres(t).DSN("postgres", postgres(t).NewDatabase(t))
}

// onEachStore runs a test on an empty store of each kind.
func onEachStore(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newSQLite(t)) })
	onEachPostgres(t, test)
}

func onEachPostgres(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("postgres", func(t *testing.T) { test(t, newPostgres(t)) })
	t.Run("pgbouncer", func(t *testing.T) { test(t, pgbouncer(t).Route(newPostgres(t))) })
}

// patient keeps a loaded machine from failing a test.
func patient() timeouts {
	const long = testbed.Patience
	return timeouts{frozen: long, lock: long, step: long, settle: long, queue: long}
}

func openWith(t testing.TB, options Options, within timeouts) *Chain {
	t.Helper()
	c, err := open(options, within)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

func openChain(t testing.TB, store string) *Chain {
	t.Helper()
	return openWith(t, Options{Store: store, SigningKey: testKey}, patient())
}

// connect reaches the store past the chain, as its owner can.
func connect(t testing.TB, store string) *sql.DB {
	t.Helper()
	d, err := dialectOf(store, true, patient())
	must(t, err)
	db := sql.OpenDB(d.connector)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func execSQL(t testing.TB, store, statements string) {
	t.Helper()
	db := connect(t, store)
	_, err := db.ExecContext(t.Context(), statements)
	must(t, errors.Join(err, db.Close()))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func wantBadRecord(t testing.TB, err error, seq int64, reason string) {
	t.Helper()
	if bad, ok := errors.AsType[*VerifyError](err); !ok || bad.Seq != seq || !strings.Contains(bad.Reason, reason) {
		t.Errorf("got error %v, want record %d refused with %q", err, seq, reason)
	}
}

// wantChain verifies both the store and its export.
func wantChain(t testing.TB, c *Chain, records int64) {
	t.Helper()
	stored, err := c.Verify(t.Context(), trusting(testKey))
	must(t, err)
	exported, err := Verify(strings.NewReader(export(t, c)), trusting(testKey))
	must(t, err)
	if stored != exported || stored.Records != records || stored.HeadSeq != records {
		t.Errorf("got %+v in the store and %+v in the export, want %d records in both", stored, exported, records)
	}
}

func export(t testing.TB, c *Chain) string {
	t.Helper()
	var text strings.Builder
	must(t, c.Export(t.Context(), &text))
	return text.String()
}

func marked(marks ...string) Entry { return Entry{Record: Record{Event: Intent, Marks: marks}} }

// claim is admitted only if no record has the mark.
func claim(mark string) Entry {
	entry := marked(mark)
	entry.Reads = []string{mark}
	entry.Guard = func(ctx context.Context, view View, _ *Record) error {
		for _, err := range view.Marked(ctx, mark) {
			if err != nil {
				return err
			}
			return errTaken
		}
		return nil
	}
	return entry
}

func add(t testing.TB, c *Chain, entry Entry) Record {
	t.Helper()
	record, err := c.Append(t.Context(), entry)
	must(t, err)
	return record
}

func loaded(t testing.TB, c *Chain, r Record, parts ...Part) Record {
	t.Helper()
	must(t, c.Load(t.Context(), &r, parts...))
	return r
}

// start appends in the background.
func start(ctx context.Context, c *Chain, entry Entry) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.Append(ctx, entry)
		done <- err
	}()
	return done
}

// hold stops the writer inside a batch that records nothing, until release is called.
func hold(t testing.TB, c *Chain) (release func()) {
	t.Helper()
	entered := make(chan struct{})
	held, cancel := context.WithCancel(t.Context())
	done := start(t.Context(), c, Entry{Guard: func(context.Context, View, *Record) error {
		close(entered)
		<-held.Done()
		return errTaken
	}})
	select {
	case <-entered:
	case err := <-done:
		t.Fatal(err)
	}
	return cancel
}

func awaitQueued(t testing.TB, c *Chain, n int) {
	t.Helper()
	testbed.Eventually(t, "the queue to fill", func() bool { return len(c.writer.queue) == n })
}

// addBatch appends the entries as one batch, in order, and returns their errors.
func addBatch(t testing.TB, c *Chain, entries ...Entry) []error {
	t.Helper()
	release := hold(t, c)
	var queued []*pending
	for _, entry := range entries {
		p := &pending{ctx: t.Context(), entry: entry, done: make(chan struct{})}
		c.writer.queue <- p
		queued = append(queued, p)
	}
	release()
	var errs []error
	for _, p := range queued {
		<-p.done
		errs = append(errs, p.err)
	}
	return errs
}

func collect(t testing.TB, records iter.Seq2[Record, error]) []Record {
	t.Helper()
	var all []Record
	for record, err := range records {
		if err != nil {
			t.Error(err)
		}
		all = append(all, record)
	}
	return all
}

func seqs(t testing.TB, records iter.Seq2[Record, error]) []int64 {
	t.Helper()
	var numbers []int64
	for _, record := range collect(t, records) {
		numbers = append(numbers, record.Seq)
	}
	return numbers
}
