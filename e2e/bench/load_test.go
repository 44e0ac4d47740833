//go:build bench

package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/harness"
	"github.com/postern-mcp/postern/internal/testing/testbed"
)

// revision is the one that most clients speak, and every server here.
const revision = harness.Revision2025

// workload is an endless series of numbered requests. Callers use it at once.
type workload struct {
	// request appends the body of request n, which is sent by that caller.
	request func(body []byte, n, caller int) []byte
	// check says what is wrong with the reply to it.
	check func(reply []byte, n int) error
}

// side is a server and what is asked of it.
type side struct {
	*server
	workload
	// protocol, if set, stands for the revision in the headers, and may add lines after it.
	protocol string
	// sent counts the requests so far, warm-up included.
	sent   atomic.Int64
	rounds []round
	// twin, if set, is a second server that works at the same time. The rounds are of both together.
	twin *side
}

func (s *side) withTwin() []*side {
	if s.twin == nil {
		return []*side{s}
	}
	return []*side{s, s.twin}
}

// load keeps every caller busy for a while, and returns how long each call took.
func (s *side) load(t *testing.T, length time.Duration) []time.Duration {
	return s.loadDuring(t, func() { time.Sleep(length) })
}

// loadDuring is load for as long as wait takes. Each caller sends at least one call.
func (s *side) loadDuring(t *testing.T, wait func()) []time.Duration {
	end, stop := context.WithCancel(t.Context())
	defer stop()
	var (
		running  sync.WaitGroup
		mu       sync.Mutex
		times    []time.Duration
		failures error
	)
	for _, part := range s.withTwin() {
		for caller := range part.tokens {
			running.Go(func() {
				took, err := part.callUntil(end, caller)
				mu.Lock()
				defer mu.Unlock()
				times, failures = append(times, took...), errors.Join(failures, err)
			})
		}
	}
	wait()
	stop()
	running.Wait()
	if failures != nil {
		t.Fatalf("%s: %.3000s", s.name, failures)
	}
	return times
}

// callUntil is one caller. It writes HTTP itself, as http.Client would take
// about as much CPU as the server.
func (s *side) callUntil(end context.Context, caller int) ([]time.Duration, error) {
	conn, err := net.Dial("tcp", s.url.Host)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(end, func() { _ = conn.SetDeadline(time.Now().Add(testbed.Patience)) })()
	head := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nMCP-Protocol-Version: %s\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: ", s.url.Path, s.url.Host, s.tokens[caller], cmp.Or(s.protocol, revision))
	var (
		replies       = bufio.NewReaderSize(conn, 16<<10)
		body, request []byte
		reply         bytes.Buffer
		times         []time.Duration
	)
	for {
		n := int(s.sent.Add(1))
		body = s.request(body[:0], n, caller)
		request = strconv.AppendInt(append(request[:0], head...), int64(len(body)), 10)
		request = append(append(request, "\r\n\r\n"...), body...)

		began := time.Now()
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		err := readReply(replies, &reply)
		ended := time.Now()
		if err == nil {
			err = s.check(reply.Bytes(), n)
		}
		if err != nil {
			return nil, fmt.Errorf("%w\nrequest: %s\nreply: %.1000s", err, body, &reply)
		}
		if times = append(times, ended.Sub(began)); end.Err() != nil {
			return times, nil
		}
	}
}

func readReply(from *bufio.Reader, body *bytes.Buffer) error {
	body.Reset()
	reply, err := http.ReadResponse(from, nil)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if _, err := body.ReadFrom(reply.Body); err != nil {
		return err
	}
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("got status %d, want 200", reply.StatusCode)
	}
	return nil
}

// cycling repeats the requests numbered 1 to count. A reply that has the very
// bytes of one that passed is not decoded again.
func (w workload) cycling(count int) workload {
	passed := make([]atomic.Pointer[[]byte], count)
	return workload{
		request: func(body []byte, n, caller int) []byte { return w.request(body, n%count+1, caller) },
		check: func(reply []byte, n int) error {
			if known := passed[n%count].Load(); known != nil && bytes.Equal(reply, *known) {
				return nil
			}
			err := w.check(reply, n%count+1)
			if err == nil {
				passed[n%count].Store(new(bytes.Clone(reply)))
			}
			return err
		},
	}
}
