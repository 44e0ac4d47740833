package chain

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func anchorOf(t testing.TB, line string) Anchor {
	t.Helper()
	var members struct {
		Seq  int64  `json:"seq"`
		Hash string `json:"hash"`
	}
	must(t, json.Unmarshal([]byte(line), &members))
	return Anchor(members)
}

func anchored(anchors ...Anchor) VerifyOptions {
	options := trusting(testKey)
	options.Anchors = anchors
	return options
}

func TestLoggedHeadsShowTruncationAndRewriting(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		var log strings.Builder
		c := openWith(t, Options{Store: store, SigningKey: testKey, Logger: slog.New(slog.NewJSONHandler(&log, nil))}, patient())
		fill(t, c)
		var heads []Anchor
		for line := range strings.Lines(log.String()) {
			var logged struct {
				Anchor Anchor `json:"anchor"`
			}
			must(t, json.Unmarshal([]byte(line), &logged))
			heads = append(heads, logged.Anchor)
		}
		if len(heads) != 3 {
			t.Fatalf("got the heads %v, want one for each of three batches", heads)
		}
		options := anchored(heads[2], heads[0], heads[1], heads[0])
		wantBoth := func(check func(Report, error)) {
			check(c.Verify(t.Context(), options))
			check(Verify(strings.NewReader(export(t, c)), options))
		}
		wantBoth(func(got Report, err error) {
			if err != nil || got.AnchoredSeq != 6 {
				t.Errorf("got %+v and %v, want it anchored at 6", got, err)
			}
		})

		execSQL(t, store, "DELETE FROM postern_audit WHERE seq > 4; DELETE FROM postern_audit_marks WHERE seq > 4")
		wantChain(t, c, 4)
		wantBoth(func(_ Report, err error) { wantBadRecord(t, err, 5, "an anchor names record 6") })

		rewriter := openChain(t, store)
		for range 3 {
			add(t, rewriter, marked())
		}
		wantChain(t, c, 7)
		wantBoth(func(_ Report, err error) { wantBadRecord(t, err, 6, "rewritten") })
	})
}

func TestAnchorsInThePrunedPart(t *testing.T) {
	whole, pruned := prunedLines(t)
	verify := func(anchors ...Anchor) (Report, error) {
		return Verify(strings.NewReader(strings.Join(pruned, "\n")), anchored(anchors...))
	}
	for seq, want := range map[int]int64{1: 0, 3: 0, 4: 4} {
		if got, err := verify(anchorOf(t, whole[seq-1])); err != nil || got.PrunedSeq != 3 || got.AnchoredSeq != want {
			t.Errorf("at %d: got %+v and %v, want it pruned through 3 and anchored at %d", seq, got, err, want)
		}
	}
	// The first record still links to the last pruned one.
	_, err := verify(Anchor{Seq: 3, Hash: genesis})
	wantBadRecord(t, err, 3, "rewritten")
	_, err = verify(Anchor{Hash: genesis})
	wantError(t, err, "SEQ:HASH")
}

func TestAnchorsAsPeopleTypeThem(t *testing.T) {
	hash := hashOf(nil)
	for _, text := range []string{"7:" + hash, "\uFEFF7:" + strings.ToUpper(hash) + "\r\n"} {
		if got, err := ParseAnchor(text); err != nil || got != (Anchor{7, hash}) {
			t.Errorf("%q: got %v and %v", text, got, err)
		}
	}
	for _, text := range []string{"", hash, "7:", "0:" + hash, "-7:" + hash, "7:" + hash[1:], "7:" + hash + "0", "99999999999999999999:" + hash} {
		_, err := ParseAnchor(text)
		wantError(t, err, "SEQ:HASH")
	}
}

func FuzzAnchor(f *testing.F) {
	f.Add("12:" + genesis)
	f.Fuzz(func(t *testing.T, text string) {
		anchor, err := ParseAnchor(text)
		if err != nil {
			return
		}
		if back, err := ParseAnchor(anchor.String()); err != nil || back != anchor || anchor.Seq < 1 {
			t.Errorf("got %v and %v back from %v", back, err, anchor)
		}
	})
}
