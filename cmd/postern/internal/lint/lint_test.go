package lint_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/postern-mcp/postern/cmd/postern/internal/finding"
	"github.com/postern-mcp/postern/cmd/postern/internal/lint"
	"github.com/postern-mcp/postern/internal/catalog"
	"github.com/postern-mcp/postern/internal/catalog/rule"
)

const (
	onRead  = "read: {find_overdue: {%s}}"
	onWrite = "write: {record_payment: {%s}}"
	onAPI   = "type: http\nurl: https://example.com\nwrite: null\ncredentials: {reporter: {dsn: null, none: true}, cashier: null}\nread: {find_overdue: {sql: null, %s}}"
)

// wantRules fills the form with each text, and compares the rules that then fail --strict.
func wantRules(t *testing.T, form, want string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		found := failing(check(t, fmt.Sprintf(form, text)))
		if got := strings.Join(rulesOf(found), " "); got != want {
			t.Errorf("%s: got %v, want [%s]", fmt.Sprintf(form, text), found, want)
		}
	}
}

func TestStatements(t *testing.T) {
	t.Parallel()
	query := fmt.Sprintf(onRead, "sql: %q")
	wantRules(t, query, "",
		`SELECT 'FOR UPDATE', "nextval(", updated, setval, t.delete /* DELETE nextval('s') */ FROM t ORDER BY 1 -- FOR UPDATE`,
		"SELECT count(*), max(a * b) FROM t", "SELECT now()", "SELECT id FROM t LIMIT 1", "SELECT (substring(a FROM 1 FOR share)) FROM t ORDER BY 1",
		"SELECT id FROM t WHERE EXISTS (SELECT * FROM u) ORDER BY id", "SELECT * FROM (SELECT id FROM t) s ORDER BY id",
		"WITH s AS (SELECT id FROM t) SELECT * FROM s ORDER BY id")
	wantRules(t, query, rule.SelectStar, "SELECT t.*, 1 FROM t ORDER BY id", "SELECT DISTINCT * FROM t ORDER BY 1", "WITH s AS (SELECT * FROM t) SELECT * FROM s ORDER BY id")
	wantRules(t, query, rule.UnorderedList, "SELECT id FROM t -- ORDER BY id", "SELECT rank() OVER (ORDER BY id) FROM t", "SELECT count(*) FROM t GROUP BY a",
		"SELECT id, (SELECT count(*) FROM u) FROM t", "SELECT id FROM t LIMIT 10")
	wantRules(t, query, rule.ChangeUnderRead, "SELECT id FROM t ORDER BY id FOR UPDATE", "SELECT id FROM t ORDER BY id for no key update",
		"SELECT pg_catalog.nextval('s')", "WITH d AS (DELETE FROM t RETURNING 1) SELECT 1", "SELECT 1 INTO t")
	wantRules(t, onRead, "", "sql: SELECT * FROM t, returns: {kind: one, fields: [id]}", "sql: SELECT * FROM t, returns: {kind: one, at: steps.last.row.id}")
	wantRules(t, onWrite, "", "sql: null, steps: [{sql: SELECT * FROM t FOR UPDATE}, {sql: DELETE FROM t}]")
	wantRules(t, onWrite, rule.SelectStar, "sql: DELETE FROM t RETURNING *", "preview: {sql: SELECT * FROM t}")
	wantRules(t, onWrite, "", "preview: {sql: SELECT id FROM t FOR UPDATE}")
	wantRules(t, onWrite, rule.ChangeUnderRead, `preview: {sql: "SELECT nextval('s') FROM t FOR UPDATE"}`)
	wantRules(t, "credentials: {clerk: {dsn: {env: CLERK}}}\n"+onWrite, rule.ChangeUnderRead, "preview: {credential: clerk, sql: SELECT id FROM t FOR UPDATE}")
	if check(t, fmt.Sprintf(query, "SELECT lo_create(0)")).Catalog == nil {
		t.Error("a query that calls a changing function does not load, so no test can show that the database stops it")
	}
}

func TestRequests(t *testing.T) {
	t.Parallel()
	wantRules(t, onAPI, "", "http: {path: /a}, returns: {kind: text}", `http: {path: /a}, returns: {at: '{"n": steps.last.body.n}'}`)
	wantRules(t, onAPI, rule.UnshapedReply, "http: {path: /a}", "http: {path: /a}, returns: {kind: list, at: steps.last.body.items}")
	wantRules(t, onAPI, rule.ChangeUnderRead, "http: {method: POST, path: /a}")
	wantRules(t, onAPI, rule.GenericQuery, `http: {path: "/${segments(args.p)}"}, args: {p: {type: string, maxLength: 9, description: A path.}}, returns: {kind: text}`)
}

func TestMessages(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"if_none: %q", "errors: [{constraint: c, message: %q}]", "allow: [{if: 'true', else: %q}]"} {
		form := fmt.Sprintf(onWrite, place)
		wantRules(t, form, rule.NoNextStep, "Not found.", "No invoice ${args.invoice_id}.", "It is paid. Nothing was recorded.", "Error")
		wantRules(t, form, "", "Ask for another id.", "It is paid, so tell the user.", "It is paid; escalate to finance.", "Ids are in billing_find_overdue.",
			"The account must be opened.", "Bitte eine andere Nummer angeben.", "番号を確認してください。", "${args.invoice_id}")
	}
}

func TestMentions(t *testing.T) {
	t.Parallel()
	for _, form := range []string{fmt.Sprintf(onRead, "not_for: %q"), "description: %q", "prompts: {chase: {description: Chase., text: %q}}"} {
		wantRules(t, form, rule.UnknownTool, "Use `billing_refund`.", "billing_record_paymnet does that.", "See find_overdue.", "Call get_customer.", "Try bills_find_overdue.")
		wantRules(t, form, "", "Use _billing_record_payment_.", "Shows the billing_address.", "Sort by due_cents or by invoice_id.", "Use billing_find_* or postern_get_operation.",
			"Call with next_cursor.")
	}
}

func TestArguments(t *testing.T) {
	t.Parallel()
	form := fmt.Sprintf(onWrite, "args: {%s}")
	const bounded = "{type: integer, minimum: 1, maximum: 9, description: "
	wantRules(t, form, "", "customerId: {type: integer, description: Who.}", "day: {type: string, format: date, description: When.}", "urgent: {type: boolean, description: Now.}",
		"fee_cents: "+bounded+"The fee.}", "fee: "+bounded+"In €.}", "page_size: "+bounded+"Of a reply.}", "timeout: "+bounded+"In seconds.}", "price: "+bounded+"円で。}",
		"query: {type: string, maxLength: 9, description: Words to search for.}")
	wantRules(t, form, rule.ArgumentBound, "n: {type: number, minimum: 1, description: Many.}", "ids: {type: array, maxItems: 9, description: Ids.}", "any: {description: Any.}",
		"to: {type: object, description: Where., properties: {city: {type: [string, 'null']}}}")
	wantRules(t, form, rule.ArgumentUnit, "timeout: "+bounded+"How long.}", "unpaidBalance: "+bounded+"What is left.}")
	wantRules(t, form, rule.GenericQuery, "query: {type: string, maxLength: 9, description: The SQL query to run.}")
	wantRules(t, form, rule.NameCollision, "after: {type: boolean}")
	wantRules(t, form, rule.NameRejected, "a b: {type: boolean}")
	wantRules(t, form, rule.SchemaDropped, "a: true")
}

func TestHiddenCharactersAreRefusedInAllTextForTheModel(t *testing.T) {
	t.Parallel()
	forms := []string{
		"description: %s", "prompts: {p: {description: %s, text: a}}", "prompts: {p: {description: a, text: %s}}",
		"prompts: {p: {description: a, text: a, args: {a: {enum: [%s]}}}}", "resources: {r: {description: %s, tool: find_overdue}}",
		"defaults: {read: {not_for: %s}}",
	}
	for _, keys := range []string{
		"does: %s", "use_when: %s", "not_for: %s", "if_none: %s", "returns: {more: %s}", "returns: {fields: {%s: item.id}}",
		"args: {a: {description: %s}}", "args: {a: {enum: [%s]}}", "args: {a: {default: %s}}", "args: {a: {examples: [%s]}}", "args: {http: {properties: {%s: {}}}}",
		"errors: [{constraint: c, message: %s}]", "allow: [{if: 'true', else: %s}]", "approval: {self: true, summary: %s}", "preview: {sql: SELECT 1, if_none: %s}",
		"sql: null, steps: [{fail_if: 'false', message: %s}, {sql: DELETE FROM t}]",
	} {
		forms = append(forms, fmt.Sprintf(onWrite, keys))
	}
	for _, form := range forms {
		wantRules(t, form, rule.HiddenCharacters, `"a\u202Eb"`)
		if r := check(t, fmt.Sprintf(form, `"Größe 👩\u200D💻"`)); r.Catalog == nil {
			t.Errorf("%s: got %v, want ordinary text to load", form, r.Findings())
		}
	}
}

func TestWaivers(t *testing.T) {
	t.Parallel()
	const star, waiver = "sql: SELECT * FROM t ORDER BY id", "waive: {select-star: It is a view.}"
	starred := fmt.Sprintf(onRead, star)
	wantRules(t, "%s", "", starred+"\n"+waiver, starred+"\ndefaults: {read: {"+waiver+"}}", "services: {billing: {"+starred+"}}\n"+waiver, "waive: {pkce: Not judged offline.}",
		"auth: {issuers: [{url: https://example.com}]}\nwaive: {open-write: The provider restricts scopes.}")
	wantRules(t, "%s", "select-star unused-waiver", starred+"\n"+fmt.Sprintf(onWrite, waiver))
	wantRules(t, "waive: %s", rule.BadWaiver, "{select-star: ' '}", "{select-star: true}", "{select-star: [a]}", "{select-stars: Why.}",
		"{hidden-characters: Why.}", "{unused-waiver: Why.}", "select-star")

	waived, plain := check(t, fmt.Sprintf(onRead, star+", "+waiver)), check(t, starred)
	if got := finding.Of(finding.Waived, waived.Findings()); len(got) != 1 || got[0].Reason != "It is a view." {
		t.Errorf("got %v, want one finding with its reason", got)
	}
	if waived.Catalog.ReadTools()[0].Digest != plain.Catalog.ReadTools()[0].Digest {
		t.Error("a waiver changed the tool's digest")
	}
}

func TestAWaiverCoversOnlyTheLiveWarningsInsideIt(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		level  finding.Level
		inside bool
		want   string
	}{{finding.Warning, true, ""}, {finding.Warning, false, "pkce unused-waiver"}, {finding.Error, true, "pkce unused-waiver"}, {finding.Unchecked, true, ""}} {
		r := check(t, "waive: {pkce: It has it.}")
		f := finding.Finding{Rule: "pkce", Level: test.level}
		if test.inside {
			at := r.Catalog.ReadTools()[0].Written.Key.Problem("")
			f.File, f.Line, f.Column = at.File, at.Line, at.Column
		}
		r.AddLive([]finding.Finding{f})
		if got := strings.Join(rulesOf(failing(r)), " "); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestEachLiveWarningCanBeWaived(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob("../live/*.go")
	found := 0
	for _, file := range files {
		for _, match := range regexp.MustCompile(`Warning, "([a-z-]+)"`).FindAllStringSubmatch(readText(t, file), -1) {
			if found++; !slices.Contains(rule.LiveWarnings, match[1]) {
				t.Errorf("%s warns of %s; add it to rule.LiveWarnings", file, match[1])
			}
		}
	}
	if found == 0 {
		t.Error("found no warning")
	}
}

func FuzzCheck(f *testing.F) {
	files, _ := filepath.Glob(root + "examples/*/postern.yaml")
	for _, file := range append(files, root+"cmd/postern/internal/demo/postern.yaml") {
		f.Add(readText(f, file))
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Removing `include` keeps a made-up pattern from reading other files.
		for _, found := range lint.Check(catalog.Source{File: save(t, text), Overrides: []byte("include: null")}).Findings() {
			if found.Rule == "" || found.Line < 1 || strings.Contains(found.Why, "\n") {
				t.Errorf("got %+v, want one line with a rule and a place", found)
			}
		}
	})
}

// BenchmarkCheck's tools share most of their words, and each names a tool that does not exist.
func BenchmarkCheck(b *testing.B) {
	for _, tools := range []int{500, 2000} {
		var text strings.Builder
		text.WriteString("services:\n  s:\n    type: postgres\n    credentials: {c: {dsn: x}}\n    read:\n")
		for i := range tools {
			fmt.Fprintf(&text, "      find_%d: {does: List open invoices of shop%[1]d in town%[1]d., use_when: Money is owed., credential: c, args: {n: {type: string}},"+
				" sql: 'SELECT * FROM t WHERE n = :n', if_none: 'No ${args.n}. Use s_get_%[1]d.'}\n", i)
		}
		source := catalog.Source{File: save(b, text.String())}
		b.Run(fmt.Sprint(tools), func(b *testing.B) {
			for b.Loop() {
				if found := lint.Check(source).Findings(); len(found) < tools || found[0].Level != finding.Warning {
					b.Fatal(found[0])
				}
			}
		})
	}
}
