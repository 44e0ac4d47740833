package chain

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOpenRefusesBadOptionsWithoutQuotingThem(t *testing.T) {
	for store, want := range map[string]string{
		"":                                      "must begin with",
		"mysql://u:hunter2@127.0.0.1/d":         "must begin with",
		"sqlite:":                               "path of a file",
		"sqlite::memory:":                       "path of a file",
		"postgres://u:hunter2@127.0.0.1:port/d": "percent-encode",
		"postgres://u:a@hunter2@127.0.0.1/d":    "percent-encode",
		"postgres://u:1/hunter2@127.0.0.1/d":    "percent-encode",
		"postgres://127.0.0.1/d?password=hunter2&sslmode=bad": "percent-encode",
	} {
		_, err := Open(t.Context(), Options{Store: store})
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the password: %v", err)
		}
	}
	_, err := Open(t.Context(), Options{Store: newSQLite(t), SigningKey: testKey[:5]})
	wantError(t, err, "not an Ed25519 private key")
	_, err = DDL("mysql")
	wantError(t, err, "use postgres or sqlite")
}

func TestAReadOnlyChainCreatesNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		reader := openWith(t, Options{Store: store}, patient())
		for range 2 {
			wantError(t, reader.Ping(t.Context()), "the audit store")
		}
		if path, ok := strings.CutPrefix(store, "sqlite:"); ok {
			if files, _ := os.ReadDir(filepath.Dir(path)); len(files) > 0 {
				t.Errorf("got %v, want no files", files)
			}
		}
		writer := openChain(t, store)
		must(t, writer.Ping(t.Context()))
		if _, err := reader.Verify(t.Context(), trusting(testKey)); !errors.Is(err, ErrEmpty) {
			t.Errorf("got %v, want %v", err, ErrEmpty)
		}
		add(t, writer, marked())
		wantError(t, <-start(t.Context(), reader, marked()), "read-only")
		wantChain(t, reader, 1)
	})
}

func TestALostIndexIsNotCreatedAnew(t *testing.T) {
	onEachStore(t, func(t *testing.T, store string) {
		add(t, openChain(t, store), claim("m"))
		execSQL(t, store, "DROP TABLE postern_audit_marks")
		wantError(t, <-start(t.Context(), openChain(t, store), claim("m")), "restore the other")
		execSQL(t, store, "DROP TABLE postern_audit")
		wantError(t, <-start(t.Context(), openChain(t, store), claim("m")), "restore them")
	})
}

func TestSQLiteIsDurableAtAnyPath(t *testing.T) {
	t.Chdir(t.TempDir())
	const name = "a b?mode=memory#c%41&é.db"
	c := openChain(t, "sqlite:"+name)
	add(t, c, marked())
	_, err := os.Stat(name)
	must(t, err)
	var got string
	must(t, c.store.writer.QueryRowContext(t.Context(),
		"SELECT journal_mode || ' ' || synchronous FROM pragma_journal_mode, pragma_synchronous").Scan(&got))
	if want := "wal 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
