package admission

import (
	"context"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/postern-mcp/postern/internal/value"
	"github.com/postern-mcp/postern/tool"
)

var small = value.Limits{Calls: 6, CallsPerCaller: 3, CallsPerService: 4, HeldBytes: 1000}

func want(t *testing.T, err error, code tool.Code) {
	t.Helper()
	var got tool.Code
	if err != nil {
		got = tool.AsError(err).Code
	}
	if got != code {
		t.Fatalf("got %v, want the code %q", err, code)
	}
}

// enter begins a call that has used up its allowance.
func enter(t *testing.T, l *Ledger, caller, service string) (context.Context, *Call) {
	t.Helper()
	ctx, c := l.Begin(t.Context(), caller, small)
	if why := c.Use(service); why != nil {
		t.Fatal(why)
	}
	want(t, Hold(ctx, allowance), "")
	return ctx, c
}

func TestMemoryIsShared(t *testing.T) {
	l := NewLedger()
	first, call := enter(t, l, "ann", "db")
	want(t, Hold(first, 600), "")
	sameCaller, _ := enter(t, l, "ann", "api")
	want(t, Hold(sameCaller, 1), tool.Busy)
	sameService, _ := enter(t, l, "bob", "db")
	want(t, Hold(sameService, 1), tool.Busy)
	other, _ := enter(t, l, "cy", "api")
	want(t, Hold(other, 400), "")
	want(t, Hold(first, 1), tool.Busy)
	want(t, Hold(other, 600), "")
	want(t, Hold(other, 1), tool.TooLarge)
	call.End()
	want(t, Hold(first, 5000), "")
}

func TestWritesThatInsistPassTheBoundOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := NewLedger()
		hog, _ := enter(t, l, "ann", "db")
		want(t, Hold(hog, 1000), "")
		first, call := enter(t, l, "bob", "api")
		second, _ := enter(t, l, "cy", "api")
		Insist(first)
		Insist(second)
		want(t, Hold(first, 900), "")
		held := make(chan error, 1)
		go func() { held <- Hold(second, 900) }()
		if synctest.Wait(); len(held) > 0 {
			t.Fatal("two calls passed the bound together")
		}
		call.End()
		want(t, <-held, "")
	})
}

func TestNoOrderOfEventsPassesABoundOrLeaks(t *testing.T) {
	random, l := rand.New(rand.NewPCG(1, 1)), NewLedger()
	var contexts [10]context.Context
	var calls [10]*Call
	name := func() string { return strconv.Itoa(random.IntN(3)) }
	for range 20_000 {
		switch i, event := random.IntN(len(calls)), random.IntN(4); {
		case calls[i] == nil:
			contexts[i], calls[i] = l.Begin(t.Context(), name(), small)
			want(t, Hold(contexts[i], allowance), "")
		case event == 0:
			calls[i].End()
			calls[i] = nil
		case event == 1:
			_ = calls[i].Use(name())
		default:
			_ = Hold(contexts[i], random.IntN(400))
		}
		if l.server.calls > small.Calls || l.server.bytes > small.HeldBytes || l.callers["0"].calls > small.CallsPerCaller || l.services["0"].calls > small.CallsPerService {
			t.Fatalf("past a bound: %v, callers %v, services %v", l.server, l.callers, l.services)
		}
	}
	for _, c := range calls {
		if c != nil {
			c.End()
		}
	}
	if l.server != (share{}) || len(l.callers)+len(l.services) > 0 {
		t.Errorf("left over: %v, callers %v, services %v", l.server, l.callers, l.services)
	}
}
