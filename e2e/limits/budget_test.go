package limits_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/chain"
)

// The budget in stored.yaml has room for the many writes, and for one round of calls after them.
const manyWrites, round = 60_000 + 80, 80

func TestARestartDoesNotReadABudgetsWindow(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	// firstCalls returns what a server has allocated by the end of its first calls.
	firstCalls := func(name string, from int, then func(*testing.T, *harness.Server)) (bytes float64) {
		s.restart(t, name, func(t *testing.T, server *harness.Server) {
			step(t, "the first calls", func() { callAtOnce(t, server, from, from+round, "api_spend", "", "ok") })
			bytes = server.Metric(t, "go_memstats_alloc_bytes_total")
			then(t, server)
		})
		return bytes
	}
	wantSpent := func(t *testing.T, server *harness.Server) {
		want(t, server.As(t, clerk).Call("api_spend", `{"item":0}`), "over_budget")
	}
	if *released {
		step(t, "filling", func() { s.fill(t, 0, manyWrites, "api_spend", "", "ok") })
		firstCalls("many writes", manyWrites, wantSpent)
		return
	}
	withNone := firstCalls("no writes", 0, func(*testing.T, *harness.Server) {})
	step(t, "filling", func() { s.copyLastWrite(t, round, manyWrites) })
	// Reading a write's record takes some kilobytes.
	if more := firstCalls("many writes", manyWrites, wantSpent) - withNone; more > 256*manyWrites {
		t.Errorf("the server allocated %.0f bytes more for each write in the window", more/manyWrites)
	}
	if got := s.effects.Load(); got != 2*round {
		t.Errorf("the API had %d effects, want %d", got, 2*round)
	}
}

// copyLastWrite takes the budget's total from one count to another, with a copy of
// the chain's last success for each. A server would take a minute over as many calls.
func (s *store) copyLastWrite(t *testing.T, from, to int) {
	pem, err := os.ReadFile(filepath.Join(s.Dir, "keys", "audit.pem"))
	harness.Must(t, err)
	key, err := chain.ParsePrivateKey(pem)
	harness.Must(t, err)
	c, err := chain.Open(t.Context(), chain.Options{Store: s.Audit.AuditStore(), SigningKey: key})
	harness.Must(t, err)
	var last chain.Record
	for last, err = range c.Search(t.Context(), chain.Filter{Status: "succeeded", Limit: 1}) {
		harness.Must(t, err)
	}
	var account string
	for _, mark := range last.Marks {
		if name, isTotal := strings.CutPrefix(mark, "total:"); isTotal {
			account = name
		}
	}
	total := harness.JSON(last.State).Get("totals." + account)
	lastSum, lastAt := `"sum":`+string(total.Get("sum")), total.Get("at").Text()
	at, err := time.Parse(time.RFC3339Nano, lastAt)
	harness.Must(t, err)

	// Guards run one at a time, in the order of their records.
	sum := from
	number := func(_ context.Context, _ chain.View, r *chain.Record) error {
		sum, at = sum+1, at.Add(time.Microsecond)
		r.OperationID = "op_" + strings.ToLower(rand.Text())
		r.State = []byte(strings.NewReplacer(
			lastSum, strings.Replace(lastSum, strconv.Itoa(from), strconv.Itoa(sum), 1), lastAt, at.Format(time.RFC3339Nano),
		).Replace(string(last.State)))
		r.Marks = []string{"op:" + r.OperationID, "total:" + account, fmt.Sprintf("spent:%s:%014x", account, at.UnixMicro())}
		return nil
	}
	const appenders = 500
	failures := make([]error, appenders)
	var running sync.WaitGroup
	for i := range appenders {
		running.Go(func() {
			for n := from + i; n < to && failures[i] == nil; n += appenders {
				_, failures[i] = c.Append(t.Context(), chain.Entry{Record: last, Guard: number})
			}
		})
	}
	running.Wait()
	harness.Must(t, errors.Join(append(failures, c.Close())...))
}
