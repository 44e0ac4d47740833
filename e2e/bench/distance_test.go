//go:build bench

package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// writeAtADistance puts a delay before the stores of one write server. At two of the delays, a pair of servers shares the callers.
func writeAtADistance(t *testing.T, w *world, r *report) {
	for _, millis := range []int{0, 1, 5, 20} {
		t.Run(fmt.Sprint(millis, "ms"), func(t *testing.T) {
			away := fmt.Sprintf("with the stores %d ms away", millis)
			chains := map[*side]*harness.Deployment{}
			start := func(name string) *side {
				d := w.deploy(t, testdata(t, "postern.yaml"))
				if millis > 0 {
					reroute(t, d, func(_, store string) string { return delayed(t, store, time.Duration(millis)*time.Millisecond) })
				}
				s := &side{server: w.startWrite(t, name, d), workload: guardedPayments(sqlPayment, name)}
				chains[s] = d
				return s
			}
			sides := []*side{start("Postern")}
			if millis == 0 || millis == 5 {
				two := start("Postern, two servers")
				two.twin = start("the second server")
				two.tokens, two.twin.tokens = two.tokens[:callers/2], two.twin.tokens[callers/2:]
				sides = append(sides, two)
			}
			w.alternateWrites(t, sides...)
			for s, d := range chains {
				wantVerified(t, d, s)
			}
			r.addDetails("write "+away, sides...)
			r.addMedian("writes a second "+away, sides[0].column(callsPerSecond), noTarget)
			if len(sides) > 1 {
				r.addRatio("writes a second of two servers with their own chains, to one's, "+away, callsPerSecond, sides[1], sides[0], noTarget)
			}
		})
	}
}

// countRoundTrips sends one write at a time. The delay keeps from the relays, until the caller has its reply,
// whatever the server does not wait for. The median leaves out the server's own chores.
func countRoundTrips(t *testing.T, w *world, r *report) {
	const delay, warmUps, writes = 10 * time.Millisecond, 3, 15
	d, relays := w.deploy(t, testdata(t, "postern.yaml")), map[string]*testbed.Relay{}
	reroute(t, d, func(name, store string) string {
		relays[name] = testbed.NewRelay(t, store, nil)
		return delayed(t, relays[name].Addr(), delay)
	})
	s := &side{server: w.startWrite(t, "Postern", d), workload: guardedPayments(sqlPayment, "Postern")}
	s.tokens = s.tokens[:1]
	w.billing.Query(t, "TRUNCATE payments")

	count := func() map[string]int64 {
		counts := map[string]int64{}
		for name, relay := range relays {
			counts[name] = relay.Requests()
			counts[""] += counts[name]
		}
		return counts
	}
	trips, awaited := map[string][]float64{}, []float64{}
	for n := range warmUps + writes {
		before := count()
		s.load(t, 0)
		atReply := count()
		for last := int64(0); last != count()[""]; time.Sleep(5 * delay) {
			last = count()[""]
		}
		if n >= warmUps {
			awaited = append(awaited, float64(atReply[""]-before[""]))
			for name, after := range count() {
				trips[name] = append(trips[name], float64(after-before[name]))
			}
		}
	}
	w.wantPaid(t, s)
	wantVerified(t, d, s)
	r.addResult("round trips of one SQL write", fmt.Sprintf("%g: %g to the database, %g to the chain, %g to Redis",
		median(trips[""]), median(trips["WRITER_DSN"]), median(trips["AUDIT_DSN"]), median(trips["REDIS_URL"])), median(trips[""]), atMost(8))
	r.addResult("those of them that come before the reply", fmt.Sprint(median(awaited)), median(awaited), noTarget)
}

// reroute gives each of the write server's stores, which are all its variables, the address that via returns for it.
func reroute(t *testing.T, d *harness.Deployment, via func(name, store string) string) {
	for i, variable := range d.Write.Env {
		name, value, _ := strings.Cut(variable, "=")
		store, err := url.Parse(value)
		harness.Must(t, err)
		store.Host = via(name, store.Host)
		d.Write.Env[i] = name + "=" + store.String()
	}
}

// delayed returns an address from which each round trip to the store takes so much longer.
// Each piece waits from its own arrival, so pieces that follow one another travel together, as on a network.
func delayed(t *testing.T, store string, delay time.Duration) string {
	return testbed.ServeTCP(t, func(ctx context.Context, client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(ctx, "tcp", store)
		if err != nil {
			return
		}
		defer context.AfterFunc(ctx, func() { server.Close() })()
		type piece struct {
			data []byte
			due  time.Time
		}
		pieces := make(chan piece, 256)
		go func() {
			defer close(pieces)
			for buffer := make([]byte, 64<<10); ; {
				n, err := client.Read(buffer)
				if err != nil {
					return
				}
				pieces <- piece{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			}
		}()
		go func() {
			defer server.Close()
			for p := range pieces {
				time.Sleep(time.Until(p.due))
				_, _ = server.Write(p.data) // A broken connection ends the copy below.
			}
		}()
		_, _ = io.Copy(client, server)
	})
}
