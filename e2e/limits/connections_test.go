package limits_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
)

// flood opens connections that send the start of a request and no more, and keeps them until the test ends.
func flood(t *testing.T, address string, count int, start string) (opened *atomic.Int64, done chan struct{}) {
	opened, done = new(atomic.Int64), make(chan struct{})
	var open []net.Conn
	t.Cleanup(func() {
		<-done
		for _, c := range open {
			_ = c.Close()
		}
	})
	go func() {
		defer close(done)
		for range count {
			c, err := net.Dial("tcp", address)
			if err != nil {
				t.Error(err)
				return
			}
			_, _ = io.WriteString(c, start) // The server may have closed it already.
			open = append(open, c)
			opened.Add(1)
		}
	}()
	return opened, done
}

func TestSlowConnectionsWithoutATokenShutOutNobody(t *testing.T) {
	var small strings.Builder
	for i := 0; small.Len() < 12<<10; i++ {
		fmt.Fprintf(&small, "%s:\r\n", strconv.FormatInt(int64(i), 36))
	}
	const head = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
	onBothJams(t, nil, func(t *testing.T, j *jam) {
		address, err := url.Parse(j.server.URL)
		harness.Must(t, err)
		caller := j.as(t, 0)
		j.hold(t, []harness.Client{caller})
		n := 0
		for _, wave := range []struct {
			count int
			rest  string
		}{{10_000, "X-Slow: "}, {1000, "X-Long: " + strings.Repeat("a", 60<<10)}, {1500, small.String()}, {1500, small.String() + "\r\n"}} {
			t.Run(fmt.Sprint(wave.count, " with ", len(wave.rest), " bytes"), func(t *testing.T) {
				opened, done := flood(t, address.Host, wave.count, fmt.Sprintf(head, address.Path)+wave.rest)
				for over := false; !over; {
					select {
					case <-done:
						over = true
					case <-time.After(100 * time.Millisecond):
					}
					fresh := caller
					fresh.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
					for _, client := range []harness.Client{caller, fresh} {
						n++
						want(t, client.Call("quick_"+j.tool, harness.JSONf(`{"n":%d}`, n)), "ok")
					}
				}
				if sockets := j.server.Sockets(t); int(opened.Load()) != wave.count || sockets > 2100 {
					t.Errorf("%d connections were opened, and the server has %d sockets", opened.Load(), sockets)
				}
			})
		}
		j.server.AwaitLog(t, "closing connections to make room")
		j.clear()
		if j.calls.Wait(); j.outcomes["ok"] != 1 {
			t.Errorf("the call that was under way got %v", j.outcomes)
		}
	})
}
