package operation_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern-mcp/postern/internal/chain"
)

func (r replica) wantToLack(letter rune) {
	r.Helper()
	got := r.want(call{thing: "any"}, "unavailable")
	if name := secret(r.T, letter).String(); !strings.Contains(got.cause, name) || !strings.Contains(got.cause, "write.previous_secrets until") {
		r.Fatalf("got %q, want it to name the %s and the fix", got.cause, name)
	}
}

func TestTheWholeRotation(t *testing.T) {
	onSite(t, func(s *site) {
		before, after := call{thing: "before", key: "k1"}, call{thing: "after", key: "k2"}
		old, added, swapped, dropped := s.start("o", nil), s.start("on", nil), s.start("no", nil), s.start("n", nil)
		old.want(before, "succeeded")
		dropped.wantToLack('o')

		added.want(call{thing: "before"}, "duplicate_suspected")
		old.want(call{thing: "beside"}, "succeeded") // A secret that is only listed binds nobody.

		swapped.want(after, "succeeded")
		old.wantToLack('n')
		for _, pair := range [][2]replica{{added, swapped}, {swapped, added}} {
			one, other := pair[0], pair[1]
			other.want(before, "deduplicated")
			other.want(after, "deduplicated")
			other.want(call{thing: "another", key: "k1"}, "key_conflict")
			other.want(call{thing: "after"}, "duplicate_suspected")
			_, answered := one.begin(call{thing: "held", lock: "L"}, ends(failed, lease))
			s.claims.Lose(func() bool { return true })
			other.want(call{thing: "rival", lock: "L"}, "busy")
			<-answered
		}

		time.Sleep(keyTTL - time.Minute)
		dropped.wantToLack('o')
		time.Sleep(time.Minute + timeout + 2*lease)
		dropped.want(call{thing: "new"}, "succeeded")
	})
}

func TestAnOldUnknownKeepsItsSecretNeeded(t *testing.T) {
	onSite(t, func(s *site) {
		write := call{thing: "x", key: "k", lock: "L"}
		id := s.start("o", nil).write(write, ends(unknown, 0)).id
		swapped, dropped := s.start("no", nil), s.start("n", nil)
		time.Sleep(3 * keyTTL)
		swapped.want(call{thing: "y"}, "succeeded")
		swapped.want(write, "outcome_unknown")
		dropped.wantToLack('o')
		s.start("n", nil).wantToLack('o') // One that has just started has seen no unknown yet.

		// Its key and its window start when it is settled.
		dropped.resolve(id, succeeded)
		time.Sleep(keyTTL - time.Minute)
		dropped.wantToLack('o')
		time.Sleep(2 * time.Minute)
		dropped.want(call{thing: "z", lock: "L"}, "succeeded")
	})
}

func TestAnOutcomeThatIsRecordedLateKeepsItsSecretNeeded(t *testing.T) {
	onSite(t, func(s *site) {
		id, answered := s.start("o", nil).begin(call{thing: "x", key: "k"}, ends(succeeded, time.Second))
		s.chain.down.Store(true)
		<-answered
		time.Sleep(keyTTL / 2)
		s.chain.down.Store(false)
		dropped := s.start("n", nil)
		time.Sleep(keyTTL - time.Minute)
		s.wantTrail(id, running, succeeded)
		dropped.wantToLack('o')
	})
}

func TestAKeyInUseOutlivesItsFirstSecret(t *testing.T) {
	onSite(t, func(s *site) {
		write := call{thing: "x", key: "k"}
		s.start("o", nil).want(write, "succeeded")
		swapped, dropped := s.start("no", nil), s.start("n", nil)
		time.Sleep(keyTTL / 2)
		swapped.want(write, "deduplicated")
		time.Sleep(keyTTL - time.Minute)
		dropped.want(call{thing: "y"}, "succeeded")
		dropped.want(write, "deduplicated")
	})
}

// appendNewer repeats the newest record that has a mark of the kind, as the next version might write it.
func (s *site) appendNewer(kind string, change func(*chain.Record)) {
	for _, r := range slices.Backward(s.chain.Records()) {
		if r.Marks = slices.DeleteFunc(slices.Clone(r.Marks), func(mark string) bool { return !strings.HasPrefix(mark, kind) }); len(r.Marks) > 0 {
			change(&r)
			_, err := s.chain.Append(s.Context(), chain.Entry{Record: r})
			must(s, err)
			return
		}
	}
	s.Fatalf("no record has a mark %s", kind)
}

func newerState(r *chain.Record) {
	r.State = bytes.Replace(r.State, []byte(`"v":2`), []byte(`"v":3`), 1)
}

func TestANewerRecordRefusesTheWrite(t *testing.T) {
	retry := call{thing: "x", key: "k"}
	for name, c := range map[string]struct {
		mark   string
		change func(*chain.Record)
		write  call
	}{
		"by its key":         {"op:", newerState, call{thing: "y", key: "k"}},
		"by its fingerprint": {"op:", newerState, call{thing: "x"}},
		"a new status":       {"op:", func(r *chain.Record) { r.Status = "undone" }, retry},
		"a new shape":        {"op:", func(r *chain.Record) { r.State = []byte(`{"v":2,"locks":{}}`) }, retry},
		"a replay":           {"key:", newerState, retry},
		"a lock":             {"lock:", newerState, call{thing: "y", lock: "L"}},
		"digests of its own": {"secrets", newerState, call{thing: "y"}},
	} {
		t.Run(name, func(t *testing.T) {
			onSite(t, func(s *site) {
				r := s.start("a", nil)
				r.want(call{thing: "x", key: "k", lock: "L"}, "succeeded")
				r.want(retry, "deduplicated")
				s.appendNewer(c.mark, c.change)
				if got := r.want(c.write, "unavailable"); !strings.Contains(got.cause, "upgrade this replica") {
					s.Errorf("got %q, want it to name the fix", got.cause)
				}
			})
		})
	}
}

func TestANewerRecordStopsNoOtherRecovery(t *testing.T) {
	onSite(t, func(s *site) {
		r := s.start("a", nil)
		s.claims.deaf.Store(true)
		var readable []string
		// Recovery goes by id, and ids are random, so there are many of each kind.
		for i, thing := range strings.Split("abcdefghijklmnopqrst", "") {
			id, _ := r.begin(call{thing: thing}, ends(unknown, timeout))
			if i%2 == 0 {
				s.appendNewer("op:", newerState)
			} else {
				readable = append(readable, id)
			}
		}
		time.Sleep(3 * lease)
		for _, id := range readable {
			s.wantTrail(id, running, unknown)
			if expired, _ := s.claims.Expired(s.Context()); len(expired) != len(readable) {
				s.Fatalf("%d claims are left, want only the %d of the newer version", len(expired), len(readable))
			}
		}
	})
}
