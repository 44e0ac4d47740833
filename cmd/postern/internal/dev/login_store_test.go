package dev

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"
)

func storeIn(t *testing.T, state State) *loginStore {
	store, err := openLoginStore(state)
	check(t, err)
	t.Cleanup(func() { check(t, store.close()) })
	return store
}

func TestStoresOfOneFolderLoseNoCommand(t *testing.T) {
	state := State(t.TempDir())
	var all sync.WaitGroup
	for range 3 {
		store := storeIn(t, state)
		for range 10 {
			all.Go(func() {
				if err := store.Incr(t.Context(), "count").Err(); err != nil {
					t.Error(err)
				}
			})
		}
	}
	all.Wait()
	if got, err := storeIn(t, state).Get(t.Context(), "count").Int(); got != 30 {
		t.Errorf("got %d and %v, want 30", got, err)
	}
}

// Files like this one are in use, so it never changes.
const version1Store = `CREATE TABLE redis_v1 (id INTEGER PRIMARY KEY, keys BLOB NOT NULL);
INSERT INTO redis_v1 VALUES (1, '{"lapsed":{"text":"YQ==","expires":"2020-01-01T00:00:00Z"},
	"set":{"members":{"a":2,"b":1},"expires":"2200-01-01T00:00:00Z"},"text":{"text":"YQ=="}}')`

func TestAVersion1StoreStillOpens(t *testing.T) {
	ctx, store := t.Context(), storeIn(t, State(t.TempDir()))
	runSQL(t, store.path, version1Store)
	if err := store.Get(ctx, "lapsed").Err(); !errors.Is(err, redis.Nil) {
		t.Errorf("a key past its time gave %v", err)
	}
	text, set, left := store.Get(ctx, "text").Val(), store.ZRange(ctx, "set", 0, -1).Val(), store.TTL(ctx, "set").Val()
	if text != "a" || strings.Join(set, "") != "ba" || left < time.Hour {
		t.Errorf("got %q, and %q for %s", text, set, left)
	}
}

func TestADamagedStoreSaysWhatToDo(t *testing.T) {
	store := storeIn(t, State(t.TempDir()))
	check(t, os.WriteFile(store.path, []byte(strings.Repeat("no database ", 100)), 0o600))
	if err := store.Get(t.Context(), "key").Err(); err == nil || !strings.Contains(err.Error(), "login.db") || !strings.Contains(err.Error(), "remove it") {
		t.Errorf("got %v", err)
	}
}

func FuzzAStoreIsSavedAsItWasRead(f *testing.F) {
	f.Add(`{"set":{"members":{"a":2},"expires":"2200-01-01T00:00:00Z"},"text":{"text":"YQ=="},"none":{"members":{}}}`)
	f.Fuzz(func(t *testing.T, saved string) {
		store, now := &loginStore{memory: miniredis.NewMiniRedis()}, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		if store.restore([]byte(saved), now) != nil {
			return
		}
		first, err := store.dump(now)
		check(t, errors.Join(err, store.restore(first, now)))
		if second, err := store.dump(now); err != nil || string(first) != string(second) {
			t.Errorf("%s became %s (%v)", first, second, err)
		}
	})
}
