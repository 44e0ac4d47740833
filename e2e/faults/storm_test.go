package faults_test

import (
	"crypto/rand"
	"sync"
	"testing"
	"time"

	"github.com/postern-mcp/postern/e2e/faults"
)

func TestStormsOfIdenticalCalls(t *testing.T) {
	t.Parallel()
	c := faults.New(t, faults.Options{Replicas: 2, Lease: time.Minute, Wait: time.Minute, Timeout: time.Minute})
	keyings := map[string]func(shared string) string{
		"one key":    func(shared string) string { return shared },
		"fresh keys": func(string) string { return rand.Text() },
		"no key":     func(string) string { return "" },
	}
	var items []string
	raced := map[string]int{}
	for range 14 {
		for _, backend := range faults.AllBackends {
			for keying, key := range keyings {
				call := faults.NewCall(backend)
				call.Millis = 10
				items = append(items, call.Item)
				raced[keying] += checkStorm(t, storm(c.Replicas(), call, key), keying == "one key")
			}
		}
	}
	effects := effectsByItem(c.Check(t).Effects)
	for _, item := range items {
		if effects[item] != 1 {
			t.Errorf("the storm %s had %d effects, want 1", item, effects[item])
		}
	}
	// Without the first call's key, only a call that raced it is given its result.
	wantCount(t, "calls with fresh keys that raced the first", raced["fresh keys"], 1)
	wantCount(t, "calls with no key that raced the first", raced["no key"], 1)
	wantCount(t, "storms of 16 calls", len(items), 200)
}

func storm(replicas []*faults.Replica, call faults.Call, key func(string) string) []faults.Answer {
	answers, start := make([]faults.Answer, 16), make(chan struct{})
	var senders sync.WaitGroup
	for i := range answers {
		twin := call
		twin.Key = key(call.Key)
		senders.Go(func() {
			<-start
			answers[i] = replicas[i%2].Send(twin)
		})
	}
	close(start)
	senders.Wait()
	return answers
}

// checkStorm returns how many calls were given the first one's result.
func checkStorm(t *testing.T, answers []faults.Answer, oneKey bool) (deduplicated int) {
	t.Helper()
	ran := 0
	for _, a := range answers {
		switch {
		case a.Operation != answers[0].Operation:
			t.Errorf("one storm has two operations:\n%s\n%s", a, answers[0])
		case a.Deduplicated:
			deduplicated++
		case a.Code == faults.Succeeded:
			ran++
		case oneKey || a.Code != "duplicate_suspected":
			t.Errorf("in a storm, %s", a)
		}
	}
	if ran != 1 {
		t.Errorf("%d calls of a storm say that they ran, want 1", ran)
	}
	return deduplicated
}
