package sql_test

import (
	"testing"

	"github.com/postern-mcp/postern/internal/backend/sql"
	"github.com/postern-mcp/postern/internal/value"
)

func TestALastQueryEndsItsSnapshot(t *testing.T) {
	f := newPostgres(t)
	db := f.open(sql.ReadWrite)
	last := f.query("SELECT set_config('postern.left', 'behind', false), current_setting('transaction_read_only')", "")
	last.Last = true
	// The first read has the statement still to prepare.
	for _, wantOpen := range []string{"1", "0"} {
		s := f.read(db)
		if rows, err := s.Query(f.Context(), last); err != nil || cells(rows) != `"behind"|"on"` {
			t.Fatalf("got %s, %v", cells(rows), err)
		}
		const open = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'"
		if got := postgres(t).Query(t, f.name, open); got != wantOpen {
			t.Errorf("got %s open transactions, want %s", got, wantOpen)
		}
		if rows, err := s.Query(f.Context(), last); err != nil || cells(rows) != `"behind"|"on"` {
			t.Errorf("a query after the last: got %s, %v; want it to be read-only too", cells(rows), err)
		}
		s.Close()
		f.want(db, "SELECT current_setting('postern.left')", "", `""`)
	}
}

func TestAFailedLastQueryLeavesItsConnectionSound(t *testing.T) {
	onEachPostgres(t, testAFailedLastQueryLeavesItsConnectionSound)
}

func testAFailedLastQueryLeavesItsConnectionSound(f *fixture) {
	t := f.T
	db := f.open(sql.ReadOnly)
	for _, c := range []struct{ values, want string }{{`{"n":1}`, "6"}, {`{"n":0}`, ""}, {`{"n":2}`, "3"}, {`{"n":3}`, "2"}} {
		q := f.query("SELECT 6 / :n", c.values)
		q.Last = true
		if rows, err := f.once(db, q); cells(rows) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s: got %s, %v; want %s", c.values, cells(rows), err, c.want)
		}
	}
}

func TestPostgresTimestamps(t *testing.T) {
	for text, want := range map[string]value.String{
		"2026-01-02 03:04:05+00":       "2026-01-02T03:04:05Z",
		"2026-01-02 03:04:05.00012":    "2026-01-02T03:04:05.00012Z",
		"2026-01-02 03:04:05.5+01":     "2026-01-02T02:04:05.5Z",
		"2026-01-02 03:04:05-00:30":    "2026-01-02T03:34:05Z",
		"1890-01-02 03:04:05+00:00:15": "1890-01-02T03:03:50Z",
		"0044-03-15 12:00:00 BC":       "0044-03-15 12:00:00 BC",
		"0044-03-15 12:00:00+00 BC":    "0044-03-15 12:00:00+00 BC",
		"12026-01-02 03:04:05+00":      "12026-01-02 03:04:05+00",
		"-infinity":                    "-infinity",
	} {
		if got := sql.DecodeTimestamp([]byte(text)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
