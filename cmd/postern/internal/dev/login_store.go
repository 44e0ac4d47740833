package dev

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite" // The driver.
)

// loginStore is the login's Redis, kept in the state folder. Each command runs on what
// the file holds, under the file's lock. So every process of one catalog is a replica of
// one login, and a refresh token that works only once is spent only once.
type loginStore struct {
	*redis.Client
	memory *miniredis.Miniredis
	path   string
	file   *sql.DB
}

// storedKey is a string or a sorted set, which are all that the login uses. It seals its own secrets.
type storedKey struct {
	Text    []byte             `json:"text,omitzero"`
	Members map[string]float64 `json:"members,omitzero"`
	Expires time.Time          `json:"expires,omitzero"`
}

// OpenSQLite opens the file at an absolute path. Each transaction waits for the file's lock, and takes it at once.
func OpenSQLite(path string) (*sql.DB, error) {
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "_pragma=busy_timeout(10000)&_txlock=immediate"}
	return sql.Open("sqlite", uri.String())
}

// openLoginStore does not touch the file until the first command.
func openLoginStore(state State) (_ *loginStore, err error) {
	s := &loginStore{path: filepath.Join(string(state), "login.db")}
	if s.file, err = OpenSQLite(s.path); err != nil {
		return nil, err
	}
	s.file.SetMaxOpenConns(1)
	var password string
	if s.memory, password, err = embedRedis(); err != nil {
		return nil, errors.Join(err, s.file.Close())
	}
	s.Client = redis.NewClient(&redis.Options{Addr: s.memory.Addr(), Password: password})
	s.AddHook(s)
	return s, nil
}

func (s *loginStore) close() error {
	defer s.memory.Close()
	return errors.Join(s.Close(), s.file.Close())
}

// DialHook implements redis.Hook.
func (*loginStore) DialHook(next redis.DialHook) redis.DialHook { return next }

// ProcessPipelineHook implements redis.Hook. The login sends no pipeline.
func (*loginStore) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

// ProcessHook implements redis.Hook.
func (s *loginStore) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	type holdsLock struct{}
	return func(ctx context.Context, cmd redis.Cmder) (reply error) {
		if ctx.Value(holdsLock{}) != nil { // It is a new connection's handshake.
			return next(ctx, cmd)
		}
		ctx = context.WithValue(context.WithoutCancel(ctx), holdsLock{}, true)
		if err := s.transact(ctx, func() { reply = next(ctx, cmd) }); err != nil {
			return fmt.Errorf("%s: %w; if it is damaged, remove it, and sign in and connect again", s.path, err)
		}
		return reply
	}
}

func (s *loginStore) transact(ctx context.Context, command func()) error {
	tx, err := s.file.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS redis_v1 (id INTEGER PRIMARY KEY, keys BLOB NOT NULL)"); err != nil {
		return err
	}
	before, now := []byte("{}"), time.Now().UTC()
	if err := tx.QueryRowContext(ctx, "SELECT keys FROM redis_v1").Scan(&before); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	if err := s.restore(before, now); err != nil {
		return err
	}
	command()
	after, err := s.dump(now)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	if _, err := tx.ExecContext(ctx, "REPLACE INTO redis_v1 VALUES (1, ?)", after); err != nil {
		return err
	}
	return tx.Commit()
}

// restore stops the clock at now, so that a command which changes nothing leaves the same dump.
func (s *loginStore) restore(dump []byte, now time.Time) error {
	var keys map[string]storedKey
	err := json.Unmarshal(dump, &keys)
	s.memory.FlushAll()
	s.memory.SetTime(now)
	for name, key := range keys {
		if !key.Expires.IsZero() && !now.Before(key.Expires) {
			continue
		}
		if key.Members == nil {
			err = errors.Join(err, s.memory.Set(name, string(key.Text)))
		}
		for member, score := range key.Members {
			_, addErr := s.memory.ZAdd(name, score, member)
			err = errors.Join(err, addErr)
		}
		if !key.Expires.IsZero() {
			s.memory.SetTTL(name, key.Expires.Sub(now))
		}
	}
	return err
}

func (s *loginStore) dump(now time.Time) ([]byte, error) {
	keys := map[string]storedKey{}
	for _, name := range s.memory.Keys() {
		var key storedKey
		if text, err := s.memory.Get(name); err == nil {
			key.Text = []byte(text)
		} else if key.Members, err = s.memory.SortedSet(name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if left := s.memory.TTL(name); left > 0 {
			key.Expires = now.Add(left)
		}
		keys[name] = key
	}
	return json.Marshal(keys, json.Deterministic(true))
}
