package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

type stoppable interface {
	Stop(testing.TB)
	Start(testing.TB)
}

func TestWithAStoreDownWritesAreRefusedAndReadsGoOn(t *testing.T) {
	t.Parallel()
	t.Run("Redis", func(t *testing.T) {
		t.Parallel()
		s := newShop(t, harness.PostgreSQL, harness.Options{})
		surviveOutage(t, s, s.Redis)
	})
	t.Run("the audit store", func(t *testing.T) {
		t.Parallel()
		postgres := testbed.Postgres(t)
		surviveOutage(t, newShop(t, harness.PostgreSQL, harness.Options{Audit: harness.NewDatabaseOn(t, postgres, "")}), postgres)
	})
}

func surviveOutage(t *testing.T, s shop, store stoppable) {
	read, write := s.Read.Start(t), s.Write.Start(t)
	client := write.As(t, clerk)

	store.Stop(t)
	refusal := client.Call("shop_pay", keyedPayment).Error(t, "unavailable")
	refusal.Want(t, "retry", `"same_call"`)
	wantNoText(t, string(refusal), "127.0.0.1")
	write.AwaitLog(t, refusal.Get("reference").Text())
	s.wantAttempts(t, 0)

	read.As(t, clerk).Call("shop_find_orders", `{}`).Result(t).Want(t, "total", "2")
	write.Await(t, "/readyz to fail", func() bool { return write.Probe("/readyz") == http.StatusServiceUnavailable })
	if alive, ready := write.Probe("/healthz"), read.Probe("/readyz"); alive != http.StatusOK || ready != http.StatusOK {
		t.Errorf("got %d from the write server's /healthz and %d from the read server's /readyz, want 200", alive, ready)
	}

	store.Start(t)
	write.Await(t, "/readyz to recover", func() bool { return write.Probe("/readyz") == http.StatusOK })
	write.Await(t, "the same call to run", func() bool {
		return client.Call("shop_pay", keyedPayment).Body.Get("result.structuredContent.status") == `"succeeded"`
	})
	s.wantAttempts(t, 1)
	s.wantPayments(t, 1)
	s.Verify(t).Succeeded(t)
}

func TestAStoreThatAnswersButTakesNoWriteIsNamedAndNotReady(t *testing.T) {
	t.Parallel()
	const trigger = `CREATE FUNCTION fault() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN NULL; END$$;
		CREATE TRIGGER fault BEFORE INSERT ON postern_audit EXECUTE FUNCTION fault()`
	inAudit := func(sql string) func(*testing.T, shop) { return func(t *testing.T, s shop) { s.Audit.Query(t, sql) } }
	inRedis := func(command string) func(*testing.T, shop) {
		return func(t *testing.T, s shop) { s.Redis.Do(t, strings.Fields(command)...) }
	}
	mendAudit := inAudit("DROP TRIGGER fault ON postern_audit")
	for name, c := range map[string]struct {
		store      string
		harm, mend func(*testing.T, shop)
	}{
		"a full disk":  {"audit store", inAudit(fmt.Sprintf(trigger, "RAISE disk_full")), mendAudit},
		"a hung chain": {"audit store", inAudit(fmt.Sprintf(trigger, "PERFORM pg_sleep(15)")), mendAudit},
		"a full Redis": {"Redis", inRedis("CONFIG SET maxmemory 1"), inRedis("CONFIG SET maxmemory 0")},
		"a hung Redis": {"Redis", inRedis("CLIENT PAUSE 600000 WRITE"), inRedis("CLIENT UNPAUSE")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t, harness.PostgreSQL, harness.Options{Settings: map[string]any{"write.lease": "2s"}})
			write := s.Write.Start(t)
			client := write.As(t, clerk)
			c.harm(t, s)
			refusal := client.Call("shop_pay", keyedPayment).Error(t, "unavailable")
			write.AwaitLog(t, refusal.Get("reference").Text(), c.store)
			if got := write.Probe("/readyz"); got != http.StatusServiceUnavailable {
				t.Errorf("/readyz answers %d", got)
			}
			write.AwaitLog(t, "not ready", c.store)
			s.wantAttempts(t, 0)

			c.mend(t, s)
			write.Await(t, "/readyz to recover", func() bool { return write.Probe("/readyz") == http.StatusOK })
			write.Await(t, "the same call to run", func() bool { return client.Call("shop_pay", keyedPayment).Code() == "" })
			s.wantPayments(t, 1)
			s.Verify(t).Succeeded(t)
		})
	}
}

func TestABackendsOutageFailsNoProbe(t *testing.T) {
	t.Parallel()
	backend := testbed.Postgres(t)
	s := newShop(t, harness.PostgreSQL, harness.Options{Database: harness.NewDatabaseOn(t, backend, shopSchema(t, harness.PostgreSQL))})
	reads, writes := []*harness.Server{s.Read.Start(t)}, []*harness.Server{s.Write.Start(t)}

	backend.Stop(t)
	reads, writes = append(reads, s.Read.Start(t)), append(writes, s.Write.Start(t))
	for i := range reads {
		reads[i].As(t, clerk).Call("shop_get_order", `{"id":1}`).Error(t, "unavailable")
		writes[i].As(t, clerk).Call("shop_pay", keyedPayment).Error(t, "unavailable")
		for _, server := range []*harness.Server{reads[i], writes[i]} {
			if alive, ready := server.Probe("/healthz"), server.Probe("/readyz"); alive != http.StatusOK || ready != http.StatusOK {
				t.Errorf("%s: got %d from /healthz and %d from /readyz, want 200", server.URL, alive, ready)
			}
		}
	}

	backend.Start(t)
	s.wantAttempts(t, 0)
	for _, read := range reads {
		client := read.As(t, clerk)
		read.Await(t, "reads to recover", func() bool { return client.Call("shop_get_order", `{"id":1}`).Code() == "" })
	}
}

func TestTheProbeFlag(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.SQLite, harness.Options{})
	write := s.Write.Start(t)
	probe := func(url string) harness.Exit {
		return harness.Run(t, exec.Command(harness.Binary(t, "postern-read"), "--probe", url))
	}
	probe(write.Admin + "/readyz").Succeeded(t)
	s.Redis.Stop(t)
	wantText(t, probe(write.Admin+"/readyz").Failed(t), "503", "not ready")
	write.Kill(t)
	wantText(t, probe(write.Admin+"/readyz").Failed(t), "connection refused")
}

func TestSIGTERMLetsAWriteInFlightFinish(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{})
	write := s.Write.Start(t)
	reply := s.holdPayment(t, write.As(t, clerk))

	write.Signal(syscall.SIGTERM)
	testbed.Eventually(t, "/readyz to fail", func() bool { return write.Probe("/readyz") != http.StatusOK })
	testbed.Eventually(t, "new connections to be refused", func() bool { return harness.Client{URL: write.URL}.List().Err != nil })
	s.release(t)

	result := reply().Result(t)
	if status := write.Wait(t); status != 0 {
		t.Errorf("got exit status %d, want 0", status)
	}
	s.wantPayments(t, 1)
	outcomes := s.events(t, "outcome")
	if len(outcomes) != 1 {
		t.Fatalf("want one outcome, got %v", outcomes)
	}
	outcomes[0].Want(t, "operation_id", result.Get("operation_id"))
	outcomes[0].Want(t, "status", `"succeeded"`)
}

func TestSIGTERMStopsTheReadServerCleanly(t *testing.T) {
	t.Parallel()
	read := newShop(t, harness.PostgreSQL, harness.Options{}).Read.Start(t)
	read.As(t, clerk).Call("shop_get_order", `{"id":1}`).Result(t)
	if status := read.Stop(t, syscall.SIGTERM); status != 0 {
		t.Errorf("got exit status %d, want 0", status)
	}
	read.AwaitLog(t, `"clerk"`, `"tests"`, `"shop_get_order"`)
}

func TestAWriteKilledMidEffectIsUnknownAndStaysSo(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.PostgreSQL, harness.Options{Settings: map[string]any{"write.lease": "2s", "write.wait": "200ms"}})
	victim, survivor := s.Write.Start(t), s.Write.Start(t)
	reply := s.holdPayment(t, victim.As(t, clerk))
	victim.Kill(t)
	if got := reply(); got.Err == nil {
		t.Fatalf("the killed server answered %s", got.Body)
	}
	s.release(t)

	client := survivor.As(t, clerk)
	testbed.Eventually(t, "the lease to run out", func() bool { return client.Call("shop_pay", keyedPayment).Code() != "in_progress" })
	operation := s.events(t, "intent")[0].Get("operation_id")
	wantUnknown := func(client harness.Client) {
		t.Helper()
		for _, arguments := range []harness.JSON{keyedPayment, payment, `{"order_id":1,"cents":500,"idempotency_key":"new"}`} {
			refusal := client.Call("shop_pay", arguments).Error(t, "outcome_unknown")
			refusal.Want(t, "operation_id", operation)
			refusal.Want(t, "retry", `"no"`)
		}
		client.Call("postern_get_operation", `{"idempotency_key":"first"}`).Result(t).Want(t, "status", `"unknown"`)
		s.wantAttempts(t, 1)
	}
	wantUnknown(client)

	survivor.Kill(t)
	s.Redis.Do(t, "FLUSHALL")
	client = s.Write.Start(t).As(t, clerk)
	testbed.Eventually(t, "a new replica to judge it", func() bool { return client.Call("shop_pay", keyedPayment).Code() != "in_progress" })
	wantUnknown(client)
	s.wantPayments(t, 0)
	s.Verify(t).Succeeded(t)
}
