package testbed

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestPostgresKeepsItsDataOverARestart(t *testing.T) {
	server := Postgres(t)
	database := server.NewDatabase(t)
	server.Exec(t, database, "CREATE TABLE t (n int, s text); INSERT INTO t VALUES (1, 'é'), (2, NULL)")
	server.Stop(t)
	wantFree(t, server.Addr())
	server.Start(t)
	if got, want := server.Query(t, database, "SELECT * FROM t ORDER BY n"), "1|é\n2|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRedisForgetsOverARestart(t *testing.T) {
	server := Redis(t, "--maxmemory-policy", "allkeys-lru")
	server.Do(t, "SET", "k", "v")
	if got := server.Do(t, "GET", "k"); got != "v" {
		t.Errorf("got %q, want v", got)
	}
	server.Stop(t)
	wantFree(t, server.Addr())
	server.Start(t)
	if got := server.Do(t, "DBSIZE"); got != "0" {
		t.Errorf("got %s keys, want 0", got)
	}
	if got, want := server.Do(t, "CONFIG", "GET", "maxmemory-policy"), "maxmemory-policy\nallkeys-lru"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFreeAddrStaysReserved(t *testing.T) {
	addr := FreeAddr(t)
	wantFree(t, addr)
	if reservation, err := reserve(addr); err == nil {
		reservation.Close()
		t.Errorf("%s was reserved twice", addr)
	}
}

func TestSharedOutlivesTheTestThatStartedIt(t *testing.T) {
	var suite Suite
	dir := Shared(&suite, testing.TB.TempDir)
	var first string
	t.Run("first", func(t *testing.T) { first = dir(t) })
	if _, err := os.Stat(first); err != nil || dir(t) != first {
		t.Errorf("got %s and error %v, want %s again", dir(t), err, first)
	}
	suite.Close()
	if _, err := os.Stat(first); err == nil {
		t.Error("the folder outlived the suite")
	}
}

// ending notes how a test would have ended.
type ending struct {
	testing.TB
	how string
}

func (e *ending) Fatalf(string, ...any) { e.end("failed") }
func (e *ending) Skipf(string, ...any)  { e.end("skipped") }

func (e *ending) end(how string) {
	if e.how == "" {
		e.how = how
	}
}

func TestLeaveOut(t *testing.T) {
	for requireAll, want := range map[string]string{"": "skipped", "1": "failed"} {
		report := filepath.Join(t.TempDir(), "left-out")
		t.Setenv("POSTERN_LEFT_OUT", report)
		t.Setenv("POSTERN_REQUIRE_ALL", requireAll)
		test := &ending{TB: t}
		LeaveOut(test, "a part", "buy one")
		if test.how != want {
			t.Errorf("POSTERN_REQUIRE_ALL=%q: the test %s, want %s", requireAll, test.how, want)
		}
		if got, _ := os.ReadFile(report); string(got) != "a part\tbuy one\tTestLeaveOut\n" {
			t.Errorf("got the report %q", got)
		}
		optional := &ending{TB: t}
		if LeaveOutOptional(optional, "a part", "buy one"); optional.how != "skipped" {
			t.Errorf("POSTERN_REQUIRE_ALL=%q: the test of an optional part %s", requireAll, optional.how)
		}
	}
}

func wantFree(t *testing.T, addr string) {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	must(t, err)
	listener.Close()
}
