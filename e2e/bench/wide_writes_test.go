//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/backend/mcp/upstreamtest"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

const firstSuccess = `"deduplicated":false`

// everyWrite has each kind of write, what must stand in its reply, and how many effects a call has.
var everyWrite = []struct {
	what, tool, want string
	effects          int64
	// repeats is set if each caller sends one call again and again.
	repeats bool
}{
	{what: "a write to PostgreSQL", tool: "postgres_store", want: firstSuccess, effects: 1},
	{what: "a write to MariaDB", tool: "mysql_store", want: firstSuccess, effects: 1},
	{what: "a write to SQLite", tool: "sqlite_store", want: firstSuccess, effects: 1},
	{what: "a write to an upstream", tool: "mcp_store", want: firstSuccess, effects: 1},
	{what: "a write to an API", tool: "http_store", want: firstSuccess, effects: 1},
	{what: "that write with the list for its result", tool: "http_echo", want: firstSuccess, effects: 1},
	{what: "that write with the list `sensitive`", tool: "http_sensitive", want: firstSuccess, effects: 1},
	{what: "that write with a lock for every fourth item", tool: "http_locked", want: firstSuccess, effects: 1},
	{what: "that write with the list for its preview", tool: "http_previewed", want: firstSuccess, effects: 1},
	{what: "a task of three such writes", tool: "http_task", want: firstSuccess, effects: 3},
	{what: "a retry", tool: "http_echo", want: `"status":"succeeded"`, effects: 1, repeats: true},
	{what: "a write that `allow` refuses", tool: "http_forbidden", want: "forbidden"},
	{what: "a write that needs a confirmation", tool: "http_confirmed", want: "confirmation_required"},
	{what: "a write that waits for an approval", tool: "http_approved", want: "approval_required", repeats: true},
}

func writeEveryWay(t *testing.T, w *world, r *report) {
	services, effects := startEveryTarget(t, w)
	listen := testbed.FreeAddr(t)
	d := harness.Deploy(t, harness.Options{
		Services: services, Provider: w.provider, Audit: harness.NewDatabaseOn(t, w.postgres, ""),
		Settings: map[string]any{"write.approvals": map[string]any{"url": "http://" + listen, "listen": listen, "client": map[string]any{"id": "pages", "secret": "unused"}}},
	})
	server := w.startWrite(t, "Postern", d)
	length := time.Duration(*seconds * float64(*rounds) / 8 * float64(time.Second))
	for kind, write := range everyWrite {
		t.Run(write.tool, func(t *testing.T) {
			var cpu []float64
			for _, size := range sizes {
				invoices, before := sample(t, size)["invoices"], effects()
				s := &side{server: server, workload: workload{
					request: func(body []byte, n, caller int) []byte {
						call := n
						if write.repeats {
							call = caller
						}
						return appendCall(body, n, write.tool, fmt.Sprintf(`{"call":%d%03d,"invoices":%s,"idempotency_key":"call-%[1]d-%[2]d"}`, call*100+kind+1, size, invoices))
					},
					check: func(reply []byte, _ int) error {
						if !bytes.Contains(reply, []byte(write.want)) {
							return fmt.Errorf("want %s", write.want)
						}
						return nil
					},
				}}
				s.load(t, length/4)
				cpu = append(cpu, s.measure(t, length)[cpuMicroseconds])
				if server.pprof != "" {
					s.profile(t)
				}
				calls := s.sent.Load()
				if write.repeats {
					calls = callers
				}
				if got := effects() - before; got != calls*write.effects {
					t.Errorf("%d calls had %d effects", calls, got)
				}
			}
			r.addResult("µs of CPU at the usual size; at ten times it: "+write.what, rounded(cpu[0])+"; "+rounded(cpu[1]), cpu[1]/cpu[0], atMost(10))
		})
	}
	d.Verify(t).Succeeded(t)
}

// startEveryTarget returns the services that write to each backend, and a count of their effects so far.
func startEveryTarget(t *testing.T, w *world) (services string, effects func() int64) {
	var requests atomic.Int64
	lists := map[string]string{}
	for _, n := range sizes {
		lists[fmt.Sprint("/invoices/", n)] = sample(t, n)["invoices"]
	}
	api := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(reply, lists[r.URL.Path])
			return
		}
		requests.Add(1)
		if body, _ := io.ReadAll(r.Body); r.URL.Path == "/echo" {
			_, _ = reply.Write(body) // The caller checks what arrives.
		}
	}))
	t.Cleanup(api.Close)
	upstream := upstreamtest.Start(t, upstreamtest.Sessions)
	upstream.On("tools/call", func(reply http.ResponseWriter, r upstreamtest.Request) {
		requests.Add(1)
		fmt.Fprint(reply, r.Result(`{"content":[{"type":"text","text":"Done."}]}`))
	})
	const schema = "CREATE TABLE batches (number BIGINT, invoices TEXT);"
	postgres, mysql, sqlite := harness.NewDatabaseOn(t, w.postgres, schema), harness.NewDatabase(t, harness.MySQL, schema), harness.NewDatabase(t, harness.SQLite, schema)
	services = strings.NewReplacer(
		"$POSTGRES", postgres.Writer, "$MYSQL", mysql.Writer, "$SQLITE", sqlite.Writer, "$API", api.URL, "$UPSTREAM", upstream.URL,
	).Replace(testdata(t, "writes.yaml"))
	return services, func() int64 {
		total := requests.Load()
		for _, database := range []*harness.Database{postgres, mysql, sqlite} {
			var rows int64
			_, err := fmt.Sscan(database.Query(t, "SELECT count(*) FROM batches"), &rows)
			harness.Must(t, err)
			total += rows
		}
		return total
	}
}
