package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/e2e/harness"
)

func TestABadCatalogGivesAllItsErrorsAndNothingStarts(t *testing.T) {
	mistakes := []struct {
		old, with string
		says      string
	}{
		{"use_when: The user names an order.", "use_wen: The user names an order.", "use_when"},
		{`fail_if: steps.found.row.status != "open"`, "fail_if: args.centz > 100", "centz"},
		{"WHERE status = :status", "WHERE status = :state", "state"},
		{"scope: shop:books", "credential: raeder", "reader"},
	}
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		s.Postern(t, "check", "-c", "postern.yaml").Succeeded(t)
		services := fixture(t, "shop.yaml")
		for _, m := range mistakes {
			services = replace(t, services, m.old, m.with)
		}
		s.SetServices(t, services)

		for command, output := range map[string]string{
			"postern-read":  s.Read.Refusal(t),
			"postern-write": s.Write.Refusal(t),
			"postern check": s.Postern(t, "check", "-c", "postern.yaml").Failed(t),
		} {
			for _, m := range mistakes {
				before, _, _ := strings.Cut(services, m.with)
				want := fmt.Sprintf(`services\.yaml:%d:\d+: .*%s`, strings.Count(before, "\n")+1, m.says)
				if !regexp.MustCompile(want).MatchString(output) {
					t.Errorf("%s: want %s in:\n%s", command, want, output)
				}
			}
		}
	})
}

func TestAMissingVariableIsNamed(t *testing.T) {
	t.Parallel()
	s := newShop(t, harness.SQLite, harness.Options{})
	s.Read.Env, s.Write.Env = nil, nil
	wantText(t, s.Read.Refusal(t), "READER_DSN")
	wantText(t, s.Write.Refusal(t), "WRITER_DSN", "REDIS_URL", "AUDIT_DSN")
	s.Postern(t, "check", "-c", "postern.yaml").Succeeded(t)
}

func TestACatalogAsPeopleSaveItWorksLikeACleanOne(t *testing.T) {
	const byteOrderMark = "\uFEFF"
	harness.EachDialect(t, func(t *testing.T, dialect harness.Dialect) {
		s := newShop(t, dialect, harness.Options{})
		answers := func() (all string) {
			read, write := s.Read.Start(t).As(t, clerk), s.Write.Start(t).As(t, clerk)
			for _, reply := range []harness.Reply{read.List(), write.List(), read.Call("shop_find_orders", `{}`)} {
				all += sortKeys(t, reply.Body.Get("result")) + "\n"
			}
			return all + string(write.Call("shop_pay", keyedPayment).Result(t).Get("operation_id"))
		}
		clean := answers()
		wantText(t, clean, "Sample Bakery")

		const id = "id: {type: integer, minimum: 1, description: The id from shop_find_orders.}"
		services := "x-id: &id {type: integer, minimum: 1}\n" + fixture(t, "shop.yaml")
		services = replace(t, services, id, "id: {<<: *id, description: The id from shop_find_orders.}")
		services = replace(t, services, "      reader: {dsn: {env: READER_DSN}}",
			"      # reader: {dsn: {env: NEVER_SET}} or ${NEVER_SET}\n      reader: {dsn: {file: reader.dsn}}")
		s.SetServices(t, byteOrderMark+strings.ReplaceAll(services, "\n", "\r\n"))
		s.WriteFile(t, "postern.yaml", byteOrderMark+readFile(t, s.Dir, "postern.yaml")+"\r\n")
		s.WriteFile(t, "reader.dsn", s.Database.Reader+"\n")
		s.WriteFile(t, "keys/secret", strings.TrimSpace(readFile(t, s.Dir, "keys/secret"))+"\r\n")

		if got := answers(); got != clean {
			t.Errorf("got:\n%s\nwant:\n%s", got, clean)
		}
		s.wantPayments(t, 1)
	})
}

func sortKeys(t *testing.T, text harness.JSON) string {
	t.Helper()
	var value any
	harness.Must(t, json.Unmarshal([]byte(text), &value))
	sorted, err := json.Marshal(value)
	harness.Must(t, err)
	return string(sorted)
}
