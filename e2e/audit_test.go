package e2e

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

const card = "4000-1111-2222-3333"

// auditedShop has served five calls, with its chain in a store of the dialect.
func auditedShop(t *testing.T, store harness.Dialect) shop {
	t.Helper()
	s := newShop(t, harness.PostgreSQL, harness.Options{Audit: harness.NewDatabase(t, store, "")})
	write := s.Write.Start(t)
	client := write.As(t, clerk)
	byCard := harness.JSONf(`{"order_id":1,"cents":500,"card":%q,"idempotency_key":"first"}`, card)
	client.Call("shop_pay", byCard).Result(t)
	client.Call("shop_pay", byCard).Result(t)
	client.Call("shop_pay", harness.JSONf(`{"order_id":1,"cents":-5,"card":%q}`, card)).Error(t, "invalid_arguments")
	write.As(t, harness.Identity{Subject: "visitor"}).Call("shop_pay", byCard).WantStatus(t, http.StatusForbidden)
	client.Call("shop_pay", `{"order_id":3,"cents":500}`).Error(t, "rejected")
	write.Stop(t, syscall.SIGTERM)
	wantNoText(t, write.Output(), card)
	return s
}

func TestEveryCallIsInTheChain(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, store harness.Dialect) {
		s := auditedShop(t, store)
		s.Database.Want(t, "SELECT card FROM payments", card)

		var events []string
		for i, record := range s.Records(t) {
			record.Want(t, "seq", harness.JSON(strconv.Itoa(i+1)))
			wantNoText(t, string(record), card)
			if record.Get("tool") == `"shop_pay"` {
				events = append(events, record.Get("event").Text())
			}
		}
		if want := []string{"intent", "outcome", "replayed", "refused", "refused", "intent", "outcome"}; !slices.Equal(events, want) {
			t.Fatalf("got the events %v, want %v", events, want)
		}

		intent, outcomes := s.events(t, "intent")[0], s.events(t, "outcome")
		intent.Want(t, "arguments.cents", "500")
		wantText(t, string(intent.Get("credential")), "writer")
		wantText(t, string(intent.Get("caller")), "clerk", s.Provider.URL)
		outcomes[0].Want(t, "status", `"succeeded"`)
		outcomes[1].Want(t, "status", `"failed"`)
	})
}

func TestATamperedExportFailsVerification(t *testing.T) {
	harness.EachDialect(t, func(t *testing.T, store harness.Dialect) {
		s := auditedShop(t, store)
		lines := slices.Collect(strings.Lines(s.Postern(t, "audit", "export", "-c", "postern.yaml").Succeeded(t)))
		verify := func(key string, lines []string) harness.Exit {
			s.WriteFile(t, "export.jsonl", strings.Join(lines, ""))
			return s.Postern(t, "audit", "verify", "--key", key, "--file", "export.jsonl")
		}
		wantText(t, strings.ToLower(verify("keys/audit.pub", lines).Succeeded(t)), "truncation")

		s.Postern(t, "keygen", "other").Succeeded(t)
		verify("other/audit.pub", lines).Failed(t)

		for i := range lines {
			edited := slices.Clone(lines)
			edited[i] = replace(t, edited[i], `"time":"2`, `"time":"1`)
			verify("keys/audit.pub", edited).Failed(t)
		}
		// Only an anchor can show that the last record is gone.
		for i := range len(lines) - 1 {
			verify("keys/audit.pub", slices.Delete(slices.Clone(lines), i, i+1)).Failed(t)
			reordered := slices.Clone(lines)
			reordered[i], reordered[i+1] = reordered[i+1], reordered[i]
			verify("keys/audit.pub", reordered).Failed(t)
		}
	})
}

func TestATamperedStoreFailsVerification(t *testing.T) {
	t.Parallel()
	for name, sql := range map[string]string{
		"edited":         `UPDATE postern_audit SET record = replace(record, 'succeeded', 'failed')`,
		"a part edited":  `UPDATE postern_audit_parts SET value = replace(value, '"cents":500', '"cents":5')`,
		"a part removed": `DELETE FROM postern_audit_parts WHERE name = 'arguments'`,
		"removed":        `DELETE FROM postern_audit WHERE seq = 2`,
		"reordered": `UPDATE postern_audit SET seq = 1000 WHERE seq = 2;
			UPDATE postern_audit SET seq = 2 WHERE seq = 3;
			UPDATE postern_audit SET seq = 3 WHERE seq = 1000`,
	} {
		t.Run(name, func(t *testing.T) {
			harness.EachDialect(t, func(t *testing.T, store harness.Dialect) {
				s := auditedShop(t, store)
				s.Verify(t).Succeeded(t)
				s.Audit.Query(t, sql)
				s.Verify(t).Failed(t)
			})
		})
	}
}
