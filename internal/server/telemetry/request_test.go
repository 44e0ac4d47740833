package telemetry_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/server/telemetry"
)

const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

// passOn returns the header that a backend gets while no provider is set.
func passOn(t *testing.T, sent telemetry.Carried, header http.Header) http.Header {
	ctx, request := telemetry.StartServer(t.Context(), "tools/call", time.Now(), sent, telemetry.Carried{})
	ctx, step := telemetry.StartClient(ctx, "step")
	if request.Recording() || step.Recording() {
		t.Error("a span records without a provider")
	}
	telemetry.Inject(ctx, header)
	return header
}

func TestPropagationNeedsNoProvider(t *testing.T) {
	long := "a=" + strings.Repeat("x", 256) + ",b=" + strings.Repeat("x", 256)
	for sent, want := range map[telemetry.Carried]telemetry.Carried{
		{}:                                     {},
		{Parent: "nonsense", State: "a=1"}:     {},
		{Parent: parent, State: "a=1,b=2"}:     {Parent: parent, State: "a=1,b=2"},
		{Parent: parent, State: "a=1\r\nB: 2"}: {Parent: parent},
		{Parent: parent, State: long}:          {Parent: parent},
	} {
		if got := telemetry.FromHeader(passOn(t, sent, http.Header{})); got != want {
			t.Errorf("%q: got %q, want %q", sent, got, want)
		}
	}
	if got := passOn(t, telemetry.Carried{Parent: parent}, http.Header{"Traceparent": {"own"}}); got.Get("Traceparent") != "own" {
		t.Errorf("the catalog's header became %q", got)
	}
}

func FuzzOnlyASoundHeaderIsPassedOn(f *testing.F) {
	f.Add(parent, "a=1")
	f.Add(parent+"\n", "a=\x00")
	f.Fuzz(func(t *testing.T, parent, state string) {
		got := telemetry.FromHeader(passOn(t, telemetry.Carried{Parent: parent, State: state}, http.Header{}))
		unprintable := func(r rune) bool { return r < ' ' || r > '~' }
		if (got.Parent != "" && len(got.Parent) != 55) || len(got.State) > 512 || strings.ContainsFunc(got.Parent+got.State, unprintable) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnUntracedSpanAllocatesNothing(t *testing.T) {
	ctx := t.Context()
	if got := testing.AllocsPerRun(100, func() {
		_, span := telemetry.Start(ctx, "gates")
		span.End(nil)
	}); got != 0 {
		t.Errorf("got %v allocations", got)
	}
}
