package monitoring

import (
	"net"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// work makes a call of each kind, and returns the operation whose outcome is unknown.
func (d *depot) work(t *testing.T, read, write *harness.Server) (unknown string) {
	t.Helper()
	reader, writer := read.As(t, clerk), write.As(t, clerk)
	reader.Call("depot_stock", `{}`).Result(t)
	reader.Call("depot_broken", `{}`).Error(t, "unavailable")
	reader.Call("depot_closed", `{"n":10}`).Error(t, "forbidden")
	harness.Client{URL: read.URL}.List().WantStatus(t, http.StatusUnauthorized)
	for range 2 {
		writer.Call("depot_ship", `{"n":1,"idempotency_key":"first"}`).Result(t)
	}
	writer.Call("depot_ship", `{"n":2}`).Error(t, "over_budget")
	writer.Call("depot_ship", `{"n":10}`).Error(t, "forbidden")
	writer.Call("depot_ship", `{"n":"some"}`).Error(t, "invalid_arguments")
	writer.Call("depot_scrap", `{}`).Error(t, "approval_required")
	unknown = writer.Call("depot_lose", `{}`).Error(t, "outcome_unknown").Get("operation_id").Text()
	if shipped, lost := d.shipped.Load(), d.lost.Load(); shipped != 1 || lost != 1 {
		t.Fatalf("the API shipped %d times and hung up %d times, want each once", shipped, lost)
	}
	return unknown
}

func TestTheMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	d := newDepot(t, harness.Options{})
	read, write := d.Read.Start(t), d.Write.Start(t)
	const ship, lose = `gen_ai_tool_name="depot_ship"`, `gen_ai_tool_name="depot_lose"`
	before := scrape(t, write)
	wantSample(t, before, "0", "postern_unknown_outcomes_total", lose)
	wantSample(t, before, "0", "postern_writes_total", ship, `outcome="succeeded"`)
	wantSample(t, before, "0", "postern_pending_approvals")
	wantSample(t, before, "1", "postern_audit_head_seq") // The record of its catalog.

	began := time.Now().Unix()
	unknown := d.work(t, read, write)
	reads, writes := scrape(t, read), scrape(t, write)
	promtool(t, reads, "check", "metrics")
	promtool(t, writes, "check", "metrics")

	for outcome, want := range map[string]string{"succeeded": "1", "replayed": "1", "refused": "3", "failed": "0", "unknown": "0"} {
		wantSample(t, writes, want, "postern_writes_total", ship, `outcome="`+outcome+`"`)
	}
	wantSample(t, writes, "1", "postern_writes_total", lose, `outcome="unknown"`)
	wantSample(t, writes, "1", "postern_unknown_outcomes_total", lose)
	for _, reason := range []string{"over_budget", "forbidden", "invalid_arguments", "approval_required"} {
		wantSample(t, writes, "1", "postern_refusals_total", `reason="`+reason+`"`)
	}
	wantSample(t, reads, "1", "postern_refusals_total", `reason="forbidden"`)
	wantSample(t, writes, "1", "postern_pending_approvals")
	records := strconv.Itoa(len(d.Records(t)))
	wantSample(t, writes, records, "postern_audit_head_seq")
	wantSample(t, writes, records, "postern_audit_append_duration_seconds_count", `result="stored"`)
	if at, _ := strconv.ParseFloat(sample(writes, "postern_audit_head_timestamp_seconds"), 64); int64(at) < began || int64(at) > time.Now().Unix() {
		t.Errorf("the head's time is %f, and the calls began at %d", at, began)
	}

	awaitSample(t, write, "1", "postern_unknown_operations")
	write.Kill(t)
	successor := d.Write.Start(t)
	awaitSample(t, successor, "1", "postern_unknown_operations")
	testbed.Eventually(t, "the operation's deadline to pass", func() bool {
		return d.Postern(t, "ops", "resolve", unknown, "--as", "failed", "--reason", "not in the ledger", "-c", "postern.yaml").Status == 0
	})
	awaitSample(t, successor, "0", "postern_unknown_operations")
}

func TestAGaugeCountsTheTasksThatArePartlyDone(t *testing.T) {
	t.Parallel()
	d := newDepot(t, harness.Options{})
	write := d.Write.Start(t)
	awaitSample(t, write, "0", "postern_partly_done_operations")
	id := write.As(t, clerk).Call("depot_reship", `{}`).Error(t, "partly_done").Get("operation_id").Text()
	awaitSample(t, write, "1", "postern_partly_done_operations")
	wantSample(t, scrape(t, write), "0", "postern_unknown_operations")
	wantSample(t, scrape(t, write), "1", "postern_writes_total", `gen_ai_tool_name="depot_reship"`, `outcome="partly_done"`)
	d.Postern(t, "ops", "resolve", id, "--as", "undone", "--reason", "I voided the label", "-c", "postern.yaml").Succeeded(t)
	awaitSample(t, write, "0", "postern_partly_done_operations")
}

func TestAGaugeCountsThePauses(t *testing.T) {
	t.Parallel()
	d := newDepot(t, harness.Options{})
	write := d.Write.Start(t)
	wantSample(t, scrape(t, write), "0", "postern_pauses")
	d.Postern(t, "ops", "pause", "--all", "--reason", "It loops.", "-c", "postern.yaml").Succeeded(t)
	wantSample(t, scrape(t, write), "1", "postern_pauses")
	write.As(t, clerk).Call("depot_reship", `{}`).Error(t, "paused")
}

func TestTheGaugesFollowEachStore(t *testing.T) {
	t.Parallel()
	postgres := testbed.Postgres(t)
	d := newDepot(t, harness.Options{Audit: harness.NewDatabaseOn(t, postgres, "")})
	write := d.Write.Start(t)
	const up, audit, redis = "postern_store_up", `store="audit"`, `store="redis"`
	wantSample(t, scrape(t, write), "1", up, audit)

	postgres.Stop(t)
	write.As(t, clerk).Call("depot_ship", `{"n":1}`).Error(t, "unavailable")
	scraped := scrape(t, write)
	wantSample(t, scraped, "0", up, audit)
	wantSample(t, scraped, "1", up, redis)
	wantSample(t, scraped, "", "postern_audit_head_seq")
	wantSample(t, scraped, "1", "postern_refusals_total", `reason="unavailable"`)
	wantSample(t, scraped, "1", "postern_audit_append_duration_seconds_count", `result="failed"`)

	postgres.Start(t)
	d.Redis.Stop(t)
	awaitSample(t, write, "1", up, audit)
	wantSample(t, scrape(t, write), "0", up, redis)
	d.Redis.Start(t)
	awaitSample(t, write, "1", up, redis)
}

func TestAScrapeOutlastsStoresThatNeverAnswer(t *testing.T) {
	t.Parallel()
	// The kernel completes each connection, and nobody reads from it.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer silent.Close()
	address := silent.Addr().String()
	d := newDepot(t, harness.Options{RedisURL: "redis://" + address, AuditStore: "postgres://postern@" + address + "/audit?sslmode=disable"})
	scraped := scrape(t, d.Write.StartUnready(t))
	wantSample(t, scraped, "0", "postern_store_up", `store="audit"`)
	wantSample(t, scraped, "0", "postern_store_up", `store="redis"`)
	wantSample(t, scraped, "", "postern_unknown_operations")
}
