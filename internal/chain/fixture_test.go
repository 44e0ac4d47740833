package chain

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// fixture reads a file in the first format. Chains like it are in use, so these
// files never change.
func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "audit", "testdata", "v1", name))
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func fixtureKey(t testing.TB) VerifyOptions {
	t.Helper()
	key, err := ParsePublicKey([]byte(fixture(t, "audit.pub")))
	must(t, err)
	return VerifyOptions{Keys: []ed25519.PublicKey{key}}
}

func TestVersion1StillOpens(t *testing.T) {
	want, err := Verify(strings.NewReader(fixture(t, "export.jsonl")), fixtureKey(t))
	must(t, err)
	onEachStore(t, func(t *testing.T, store string) {
		dialect, _, _ := strings.Cut(store, ":")
		execSQL(t, store, fixture(t, dialect+".sql")+fixture(t, "rows.sql"))
		c := openChain(t, store)
		if got, err := c.Verify(t.Context(), fixtureKey(t)); err != nil || got != want || got.Records != 7 {
			t.Errorf("got %+v and %v, want %+v with 7 records", got, err, want)
		}
		if got := export(t, c); got != fixture(t, "export.jsonl") {
			t.Errorf("got another export:\n%s", got)
		}
		got, first := collect(t, c.Search(t.Context(), Filter{OldestFirst: true}))[0], fullRecord()
		first.Version, first.Seq, first.Time, first.Prev = 1, 1, got.Time, genesis
		if !reflect.DeepEqual(got, first) {
			t.Errorf("got %+v, want %+v", got, first)
		}

		wantError(t, <-start(t.Context(), c, claim("lock:é")), errTaken.Error())
		add(t, c, claim("new"))
		_, err := c.Verify(t.Context(), VerifyOptions{Keys: append(fixtureKey(t).Keys, trusting(testKey).Keys...)})
		must(t, err)
	})
}

func TestAPrunedVersion1ExportStillOpens(t *testing.T) {
	key, err := ParsePublicKey([]byte(fixture(t, "pruned.pub")))
	must(t, err)
	got, err := Verify(strings.NewReader(fixture(t, "pruned.jsonl")), VerifyOptions{Keys: []ed25519.PublicKey{key}})
	if err != nil || got.PrunedSeq != 3 || got.HeadSeq != 10 {
		t.Errorf("got %+v and %v, want records 4 to 10", got, err)
	}
}
