package upgrade_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

// Each case damages a chain of five records, and mends it afterwards:
//
//	1, 2   the intent and the unknown outcome of an order, which holds its lock
//	3, 4   the intent and the success of another, under a key
//	5      a refusal
func TestWhatCannotBeReadStopsWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t, todaysSource, map[string]any{"write.wait": "0s"})
	const locked, keyed, fresh = `{"order":"lost","cents":1}`, `{"order":"paid","idempotency_key":"paid"}`, `{"order":"fresh"}`
	first := s.Write.Start(t)
	client := first.As(t, clerk())
	want(t, client, "api_pay", `{"order":"lost"}`, "outcome_unknown")
	want(t, client, "api_pay", keyed, "succeeded")
	want(t, client, "api_pay", locked, "busy")
	first.Stop(t, syscall.SIGTERM)
	s.query(t, `CREATE TABLE records AS TABLE postern_audit; CREATE TABLE marks AS TABLE postern_audit_marks; CREATE TABLE parts AS TABLE postern_audit_parts`)
	if got := s.query(t, "SELECT string_agg(event, ' ' ORDER BY seq) FROM postern_audit"); got != "catalog intent outcome intent outcome refused" {
		t.Fatalf("the chain has the records %q", got)
	}

	edit := func(seq int, from, to string) string {
		return fmt.Sprintf("UPDATE postern_audit SET record = replace(record, '%s', '%s') WHERE seq = %d", from, to, seq)
	}
	for _, c := range []struct {
		name, damage string
		call         harness.JSON
		says         []string
		// A server that can still append records the refusal.
		appends bool
	}{
		{"the head is of a later format", edit(6, `{"v":2,"seq"`, `{"v":3,"seq"`), fresh, []string{"record 6", "format version 3", "newer Postern"}, false},
		{"the head is no record", "UPDATE postern_audit SET record = 'rubbish' WHERE seq = 6", fresh, []string{"record 6", "damaged"}, false},
		{"a table is lost", "ALTER TABLE postern_audit_parts RENAME TO lost", fresh, []string{"postern_audit_parts", "restore"}, false},
		{"the last intent is of a later version", edit(4, `"state":{"v":2`, `"state":{"v":3`), fresh, []string{"record 4", "newer Postern"}, true},
		{"a lock's record is cut short", "UPDATE postern_audit SET record = left(record, 200) WHERE seq = 2", locked, []string{"record 2", "cannot be read"}, true},
		{"a key's operation has a later status", edit(5, `"status":"succeeded"`, `"status":"mislaid"`), keyed, []string{"record 5", "newer Postern"}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			defer s.query(t, `ALTER TABLE IF EXISTS lost RENAME TO postern_audit_parts; TRUNCATE postern_audit, postern_audit_marks, postern_audit_parts;
				INSERT INTO postern_audit TABLE records; INSERT INTO postern_audit_marks TABLE marks; INSERT INTO postern_audit_parts TABLE parts`)
			s.query(t, c.damage)
			before := s.digest(t, "seq <= 6")
			server := s.Write.StartUnready(t)
			want(t, server.As(t, clerk()), "api_pay", c.call, "unavailable")
			server.AwaitLog(t, append(c.says, "api_pay")...)
			if !c.appends && server.Probe("/readyz") != http.StatusServiceUnavailable {
				t.Error("the server is ready")
			}
			server.Stop(t, syscall.SIGTERM)

			added := s.query(t, "SELECT event FROM postern_audit WHERE seq > 6")
			if c.appends {
				added = strings.NewReplacer("refused", "", "heartbeat", "", "catalog", "", "\n", "").Replace(added)
			}
			if s.digest(t, "seq <= 6") != before || added != "" {
				t.Errorf("the chain was changed, or gained the records %q", added)
			}
			if got := s.api.counts(); len(got) != 2 {
				t.Errorf("the API had the effects %v, want no new one", got)
			}
			s.api.wantNoRepeat(t)
		})
	}
	want(t, s.Write.Start(t).As(t, clerk()), "api_pay", fresh, "succeeded")
	s.Verify(t).Succeeded(t)
}
