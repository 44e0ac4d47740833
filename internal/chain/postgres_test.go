package chain

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/pooler"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

func TestALostCommitIsLookedUp(t *testing.T) {
	for name, test := range map[string]struct {
		fault  fault
		landed int64
	}{"request": {loseRequest, 0}, "reply": {loseReply, 1}} {
		t.Run(name, func(t *testing.T) {
			p := startProxy(t, newPostgres(t))
			c := openChain(t, p.store)
			add(t, c, marked())

			p.next.Store(int32(test.fault))
			errs := addBatch(t, c, claim("m"), claim("m"))
			if fault(p.next.Load()) != noFault {
				t.Fatal("the fault did not fire")
			}
			landed := test.landed == 1
			// The second entry may be told that the mark is taken only if it is.
			if (errs[0] == nil) != landed || errors.Is(errs[0], ErrUncertain) || errs[1] == nil || errors.Is(errs[1], errTaken) != landed {
				t.Errorf("got %v, where the batch landed: %t", errs, landed)
			}
			add(t, c, marked())
			wantChain(t, c, 2+test.landed)
		})
		t.Run(name+" and then the store", func(t *testing.T) {
			p := startProxy(t, newPostgres(t))
			within := patient()
			within.settle = 200 * time.Millisecond
			c := openWith(t, Options{Store: p.store, SigningKey: testKey}, within)
			add(t, c, marked())

			p.downAfter.Store(true)
			p.next.Store(int32(test.fault))
			errs := addBatch(t, c, claim("m"), claim("m"))
			if !errors.Is(errs[0], ErrUncertain) || errs[1] == nil || errors.Is(errs[1], ErrUncertain) {
				t.Errorf("got %v, want the first uncertain and the second not recorded", errs)
			}
			p.down.Store(false)
			add(t, c, marked())
			wantChain(t, c, 2+test.landed)
		})
	}
}

func TestABatchTakesTwoRoundTripsUnlessItMustLook(t *testing.T) {
	store := newPostgres(t)
	p := startProxy(t, store)
	c, other := openChain(t, p.store), openChain(t, store)
	began := add(t, c, Entry{Record: payment("prepares the statements")})
	for i, test := range []struct {
		viewed, shared bool
		want           int64
	}{{true, false, 2}, {false, false, 3}, {true, true, 3}, {true, false, 2}} {
		var entries []Entry
		for j := range 10 {
			opens, ends := claim(fmt.Sprint(i, j)), Entry{Record: began}
			opens.Record, ends.Record.Result = payment(fmt.Sprint(i, j)), []byte("{}")
			entries = append(entries, opens, ends)
			if test.viewed {
				_, err := c.View(t.Context(), opens.Reads...)
				must(t, err)
			}
		}
		// The empty batch in which addBatch holds the writer takes two, and a third if it is the one to find another's record.
		holding := int64(2)
		if test.shared {
			add(t, other, marked())
			holding++
		}
		p.requests.Store(0)
		must(t, errors.Join(addBatch(t, c, entries...)...))
		if got := int64(p.requests.Load()) - holding; got != test.want {
			t.Errorf("%+v: got %d round trips", test, got)
		}
	}
}

func TestGuardsThatAskAlikeShareTheirQueries(t *testing.T) {
	p := startProxy(t, newPostgres(t))
	c := openChain(t, p.store)
	add(t, c, marked("a", "b", "t:5"))
	add(t, c, marked("a"))
	reader := func(after string) Entry {
		return Entry{Record: beat(), Guard: func(ctx context.Context, view View, _ *Record) error {
			must(t, view.Fetch(ctx, "a", "b", "none"))
			collect(t, view.Marked(ctx, "a"))
			collect(t, view.Marked(ctx, "none"))
			newestOf(t, view, "b")
			_, err := view.Next(ctx, "t:", after)
			return err
		}}
	}
	add(t, c, reader("prepares the statements"))
	p.requests.Store(0)
	must(t, errors.Join(addBatch(t, c, reader("1"), reader("2"), reader("3"))...))
	if got := p.requests.Load() - 2 - 2; got != 3 {
		t.Errorf("got %d further round trips, want one each for Fetch, the older records and Next", got)
	}
}

// Statistics of a short chain favour reading it all, and nothing renews them here.
func TestPlansOutliveTheChainsGrowth(t *testing.T) {
	t.Run("postgres", func(t *testing.T) { checkPlans(t, func(store string) string { return store }) })
	t.Run("pgbouncer", func(t *testing.T) { checkPlans(t, testbed.PgBouncer(t, postgres(t), "default_pool_size = 1").Route) })
}

func checkPlans(t *testing.T, route func(string) string) {
	const grown = 3000
	server := postgres(t)
	name := server.NewDatabase(t)
	c := openChain(t, route(server.DSN("postgres", name)))
	c.store.readers.SetMaxOpenConns(1)
	add(t, c, Entry{Record: Record{Event: Intent, Marks: []string{"hot"}, Caller: ana}})
	server.Exec(t, name, `ALTER TABLE postern_audit SET (autovacuum_enabled = off);
		ALTER TABLE postern_audit_marks SET (autovacuum_enabled = off); ALTER TABLE postern_audit_parts SET (autovacuum_enabled = off);
		VACUUM ANALYZE postern_audit, postern_audit_marks, postern_audit_parts`)
	rowsRead := func() int64 {
		_, err := c.store.readers.ExecContext(t.Context(), "SELECT pg_stat_force_next_flush()")
		must(t, err)
		n, err := queryNumber(t.Context(), c.store.readers,
			`SELECT sum(pg_stat_get_tuples_returned(oid))::bigint FROM pg_class WHERE relname LIKE 'postern_audit%'`)
		must(t, err)
		return n
	}
	look := func() {
		view, err := c.View(t.Context(), "hot", "absent")
		must(t, err)
		collect(t, view.Marked(t.Context(), "not fetched ahead"))
		must(t, view.Fetch(t.Context(), "t:2", "t:absent"))
		_, err = view.Next(t.Context(), "t:", "2")
		must(t, err)
		collect(t, c.Search(t.Context(), Filter{Limit: 1}))
		_, _, err = c.Unsettled(t.Context(), grown-1)
		must(t, err)
	}
	for range 10 {
		look()
	}
	server.Exec(t, name, fmt.Sprintf(`INSERT INTO postern_audit_marks SELECT 'hot', generate_series(2, %[1]d);
		INSERT INTO postern_audit_marks SELECT 't:' || n, n FROM generate_series(2, %[1]d) n;
		INSERT INTO postern_audit_parts SELECT generate_series(2, %[1]d), name, salt, value FROM postern_audit_parts;
		INSERT INTO postern_audit SELECT generate_series(2, %[1]d), %[2]s FROM postern_audit`, grown, strings.TrimPrefix(rowColumns, "seq, ")))
	before := rowsRead()
	look()
	if got := rowsRead() - before; got <= 0 || got > 50 {
		t.Errorf("got %d rows read of a chain of %d, want a few", got, grown)
	}
}

func TestAStoreThatIsDownOrRestarts(t *testing.T) {
	server := testbed.Postgres(t)
	store := server.DSN("postgres", server.NewDatabase(t))
	server.Stop(t)
	c := openChain(t, store)
	wantError(t, c.Ping(t.Context()), "the audit store")
	wantError(t, <-start(t.Context(), c, marked()), errNotStored.Error())

	server.Start(t)
	var group sync.WaitGroup
	for range 4 * maxReaders {
		group.Go(func() { collect(t, c.Search(t.Context(), Filter{OldestFirst: true})) })
	}
	group.Wait()
	add(t, c, marked())

	server.Stop(t)
	server.Start(t)
	add(t, c, marked())
	wantChain(t, c, 2)
}

// The driver checks a connection only after it has been idle for a second.
func TestConnectionsThatWentStaleJustNow(t *testing.T) {
	store := newPostgres(t)
	c := openChain(t, store)
	for records := range int64(2) {
		add(t, c, marked())
		add(t, c, marked())
		wantChain(t, c, 2*records+2)
		execSQL(t, store, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	}
}

func TestAFrozenReplicaLosesTheLock(t *testing.T) { onEachPostgres(t, checkFrozenReplica) }

func checkFrozenReplica(t *testing.T, store string) {
	healthy := openChain(t, store)
	add(t, healthy, marked())
	within := patient()
	within.frozen = time.Second
	frozen := openWith(t, Options{Store: store, SigningKey: testKey}, within)

	overtaken := errors.New("the guard did not run")
	entry := marked("m")
	entry.Guard = func(context.Context, View, *Record) error {
		overtaken = <-start(t.Context(), healthy, claim("m"))
		return nil
	}
	wantError(t, <-start(t.Context(), frozen, entry), errNotStored.Error())
	must(t, overtaken)
	wantChain(t, healthy, 2)
}

func TestTheDatabasesDefaultsCannotWeakenABatch(t *testing.T) {
	server := postgres(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, fmt.Sprintf(`ALTER DATABASE %[1]s SET synchronous_commit = off;
		ALTER DATABASE %[1]s SET default_transaction_isolation = 'repeatable read'`, name))
	tx, err := openChain(t, server.DSN("postgres", name)).store.lock(t.Context())
	must(t, err)
	defer tx.abandon()
	var got string
	must(t, tx.conn.QueryRowContext(t.Context(),
		`SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`).Scan(&got))
	if want := "on, read committed"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACommitThatNoStandbyHasIsUncertain(t *testing.T) {
	server := testbed.Postgres(t)
	name := server.NewDatabase(t)
	within := patient()
	within.settle = 2 * time.Second
	c := openWith(t, Options{Store: server.DSN("postgres", name), SigningKey: testKey}, within)
	add(t, c, marked())
	server.Exec(t, name, "ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()")

	records, done := int64(2), start(t.Context(), c, marked())
	testbed.Eventually(t, "a commit to wait for the standby", func() bool {
		select {
		case err := <-done:
			// The setting had not yet taken hold.
			must(t, err)
			records, done = records+1, start(t.Context(), c, marked())
		default:
		}
		// Ending the backend leaves its commit visible on the primary alone.
		return server.Query(t, name, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query = 'COMMIT'") == "t"
	})
	if err := <-done; !errors.Is(err, ErrUncertain) {
		t.Errorf("got %v, want %v", err, ErrUncertain)
	}
	wantChain(t, c, records)
}

func TestAFullStoreIsWaitedFor(t *testing.T) {
	server := postgres(t)
	name := server.NewDatabase(t)
	server.Exec(t, name, fmt.Sprintf("CREATE ROLE %[1]s_two LOGIN CONNECTION LIMIT 2; GRANT CREATE ON SCHEMA public TO %[1]s_two", name))
	c := openChain(t, server.DSN(name+"_two", name))
	var refusals atomic.Int32
	c.store.full = func(err error) bool { return pooler.IsFull(err) && refusals.Add(1) > 0 }
	var held []*sql.Conn
	for range 2 {
		conn, err := c.store.readers.Conn(t.Context())
		must(t, err)
		held = append(held, conn)
	}
	done := start(t.Context(), c, marked())
	testbed.Eventually(t, "the store to refuse a connection", func() bool { return refusals.Load() > 0 || len(done) > 0 })
	must(t, errors.Join(held[0].Close(), held[1].Close()))
	must(t, <-done)
}

func TestSelectAndInsertAreEnough(t *testing.T) {
	server := postgres(t)
	name := server.NewDatabase(t)
	role := name + "_writer"
	server.Exec(t, name, "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE ROLE "+role+" LOGIN")
	p := startProxy(t, server.DSN(role, name))
	c := openChain(t, p.store)
	wantError(t, c.Ping(t.Context()), "postern ddl audit")

	ddl, err := DDL("postgres")
	must(t, err)
	server.Exec(t, name, ddl+"GRANT SELECT, INSERT ON postern_audit, postern_audit_marks, postern_audit_parts TO "+role)
	add(t, c, claim("a"))
	p.next.Store(int32(loseReply))
	add(t, c, claim("b"))
	if fault(p.next.Load()) != noFault {
		t.Error("the fault did not fire")
	}
	wantChain(t, c, 2)
}
