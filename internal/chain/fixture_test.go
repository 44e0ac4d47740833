package chain

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// fixture reads a file of a released format. Chains like it are in use, so these
// files never change.
func fixture(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "audit", "testdata", name))
	must(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func fixtureKey(t testing.TB, name string) VerifyOptions {
	t.Helper()
	key, err := ParsePublicKey([]byte(fixture(t, name)))
	must(t, err)
	return VerifyOptions{Keys: []ed25519.PublicKey{key}}
}

// loadFixture fills an empty store with the tables and rows of a format.
func loadFixture(t testing.TB, store, format string) {
	t.Helper()
	dialect, _, _ := strings.Cut(store, ":")
	execSQL(t, store, fixture(t, format+"/"+dialect+".sql")+fixture(t, format+"/rows.sql"))
}

func TestEachFormatStillOpens(t *testing.T) {
	for i, first := range []Record{fullRecord(), wholeRecord()} {
		format := fmt.Sprint("v", i+1)
		t.Run(format, func(t *testing.T) {
			key := fixtureKey(t, format+"/audit.pub")
			want, err := Verify(strings.NewReader(fixture(t, format+"/export.jsonl")), key)
			must(t, err)
			onEachStore(t, func(t *testing.T, store string) {
				loadFixture(t, store, format)
				c := openChain(t, store)
				if got, err := c.Verify(t.Context(), key); err != nil || got != want || got.Records != 7 {
					t.Errorf("got %+v and %v, want %+v with 7 records", got, err, want)
				}
				if got := export(t, c); got != fixture(t, format+"/export.jsonl") {
					t.Errorf("got another export:\n%s", got)
				}
				got := collect(t, c.Search(t.Context(), Filter{OldestFirst: true}))[0]
				first.Version, first.Seq, first.Time, first.Prev, first.Parts = i+1, 1, got.Time, genesis, got.Parts
				if !reflect.DeepEqual(got, first) {
					t.Errorf("got %+v, want %+v", got, first)
				}

				wantError(t, <-start(t.Context(), c, claim("lock:é")), errTaken.Error())
				add(t, c, claim("new"))
				_, err := c.Verify(t.Context(), VerifyOptions{Keys: append(trusting(testKey).Keys, key.Keys...)})
				must(t, err)
			})
		})
	}
}

func TestEachFormatsPrunedExportStillOpens(t *testing.T) {
	for file, want := range map[string]struct {
		key          string
		pruned, head int64
	}{"v1/pruned.jsonl": {"v1/pruned.pub", 3, 10}, "v2/pruned.jsonl": {"v2/audit.pub", 5, 8}} {
		got, err := Verify(strings.NewReader(fixture(t, file)), fixtureKey(t, want.key))
		if err != nil || got.PrunedSeq != want.pruned || got.HeadSeq != want.head {
			t.Errorf("%s: got %+v and %v, want records %d to %d", file, got, err, want.pruned+1, want.head)
		}
	}
}
