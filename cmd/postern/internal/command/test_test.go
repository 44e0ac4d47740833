package command_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// unreachable has no backend that can be reached, and no secret that is set.
const unreachable = `services:
  bank:
    type: http
    url: {env: POSTERN_TEST_UNSET}
    headers: {Tenant: {env: POSTERN_TEST_UNSET}}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials: {viewer: {bearer: {env: POSTERN_TEST_UNSET}}, payer: {bearer: {env: POSTERN_TEST_UNSET}}}
    read:
      find:
        does: Find bills.
        credential: viewer
        http: {path: /bills}
        returns: {kind: list, total: 'int(steps.last.headers["x-total"])'}
    write:
      pay:
        does: Pay a bill.
        credential: payer
        args: {id: {type: integer}}
        allow: [{if: '"finance" in caller.groups && caller.subject == "clerk"'}]
        http: {method: POST, path: "/bills/${args.id}/pay"}
        settle: {http: {path: "/bills/${args.id}"}, succeeded_if: steps.last.status == 200}
        errors: [{status: 402, message: "Bill ${args.id} was declined."}]
  wiki:
    type: mcp
    command: [postern-test-no-such-program]
    credentials: {reader: {env: {KEY: {env: POSTERN_TEST_UNSET}}}, editor: {env: {KEY: {env: POSTERN_TEST_UNSET}}}}
    read:
      show: {does: Show a page., credential: reader, mcp: {tool: get, pin: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}}
    write:
      edit: {does: Edit a page., credential: editor, duplicates: false, mcp: {tool: put}}
`

func TestRepliesStandInForBackends(t *testing.T) {
	box := newSandbox(t)
	sections, _, _ := strings.Cut(echoTools, "services:")
	write(t, "postern.yaml", sections+unreachable+"include: [tests.yaml]\n")
	write(t, "tests.yaml", `tests:
  - name: a bill is paid once
    as: {subject: clerk, groups: [finance]}
    calls:
      - {id: due, tool: bank_find, replies: [{json: [{id: 41}], headers: {X-Total: 1}}], expect: result.total == 1}
      - tool: bank_pay
        args: {id: "${calls.due.items[0].id}"}
        replies: [{status: 402}]
        error: rejected
        expect: error.message == "Bill 41 was declined."
      - {id: paid, tool: bank_pay, args: {id: 41, idempotency_key: k}, replies: [{status: 201, json: {ok: true}}], expect: result.result.ok}
      - {tool: bank_pay, args: {id: 41, idempotency_key: k}, expect: [result.deduplicated, result.operation_id == calls.paid.operation_id]}
      - {id: lost, tool: bank_pay, args: {id: 42}, replies: [{status: 500, text: Oops}], error: outcome_unknown}
      - {tool: postern_get_operation, args: {operation_id: "${calls.lost.error.operation_id}"}, expect: result.status == "unknown"}
  - name: a stranger pays nothing
    calls: [{tool: bank_pay, args: {id: 41}, replies: [], error: forbidden}]
  - name: an upstream
    calls:
      - {tool: wiki_show, replies: [{json: {title: Home}}], expect: result.title == "Home"}
      - {tool: wiki_show, replies: [{text: No such page, is_error: true}], error: rejected}
      - {tool: wiki_show, replies: [{status: 429}], error: rate_limited}
      - {tool: wiki_edit, replies: [{json: {revision: 2}}], expect: result.result.revision == 2}
`)
	for range 2 {
		got, _ := run(t, 0, "test")
		wantText(t, got, "3 passed, 0 failed, 0 left out")
	}
	wantFiles(t, box.state)
	wantFiles(t, box.temp)
}

func TestAFailureSaysWhereAndWhatCame(t *testing.T) {
	newSandbox(t)
	const found = `tool: bank_find, replies: [{json: [], headers: {X-Total: 0}}`
	write(t, "postern.yaml", unreachable+"include: [tests.yaml]\n")
	for calls, want := range map[string]string{
		`{` + found + `], expect: [true, result.total > 0]}`:                      "3:84: this is false: result.total > 0\n  bank_find gave {\"total\":0,",
		`{` + found + `], expect: result.totl > 0}`:                               `3:77: evaluating "result.totl > 0": the value is absent`,
		`{` + found + `, {status: 500}]}`:                                         "3:68: no request took this reply",
		`{` + found + `], error: not_found}`:                                      "3:5: the call succeeded, and should fail with not_found",
		`{tool: bank_find, replies: [], error: unavailable}`:                      "3:5: no reply is left for GET /bills",
		`{tool: wiki_show, replies: []}`:                                          "3:5: no reply is left for the upstream's tool get",
		`{tool: bank_find, replies: [{status: 404}]}`:                             "3:5: the call failed with not_found, and should succeed",
		`{tool: bank_find, replies: [{status: 403}], error: not_found}`:           "3:5: the call failed with forbidden, and should fail with not_found",
		`{tool: bank_find}`:                                                       "2:3: the test could not run: postern.yaml:4:",
		`{id: a, ` + found + `]}, {tool: bank_find, args: {x: ["${calls.a.b}"]}}`: "3:77: args.x[0]: the earlier call's answer has no such value",
	} {
		write(t, "tests.yaml", "tests:\n- {name: one, calls: [\n    "+calls+"]}\n")
		got, _ := run(t, 1, "test")
		wantText(t, got, "FAIL      one\ntests.yaml:"+want, "0 passed, 1 failed")
	}
}

func TestOnlyTestWithWritesWrites(t *testing.T) {
	newSandbox(t)
	db := newNotes(t, bothTools+`tests:
  - {name: is rolled back, calls: [{tool: notes_list_notes, expect: result.total >= 0}, {tool: notes_add_note, args: {text: tea}}]}
  - {name: writes and looks, calls: [{tool: notes_add_note, args: {text: milk, idempotency_key: k}}, {tool: notes_list_notes, expect: result.total == 1}]}
`)
	got, _ := run(t, 0, "test", "--json")
	var report struct {
		OK    bool
		Tests []struct{ Status string }
	}
	if err := json.Unmarshal([]byte(got), &report); err != nil || !report.OK || len(report.Tests) != 2 || report.Tests[0].Status != "passed" || report.Tests[1].Status != "left_out" {
		t.Errorf("got %s, %v; want one test passed and one left out", got, err)
	}
	wantCount(t, db, "notes", 0)
	for range 2 {
		got, _ = run(t, 0, "test", "--writes", "--run", "^w")
		wantText(t, got, "1 passed, 0 failed, 0 left out")
		wantCount(t, db, "notes", 1)
	}
	for pattern, want := range map[string]string{"^w": "run them with --writes", "none": "no test's name matches"} {
		got, _ = run(t, 1, "test", "--run", pattern)
		wantText(t, got, "No test ran", want)
	}
	run(t, 2, "test", "--run", "(")
	write(t, "postern.yaml", bothTools)
	got, _ = run(t, 1, "test")
	wantText(t, got, "has no tests")
}

func TestRepliesStandInForEachEffectAndUndo(t *testing.T) {
	box := newSandbox(t)
	write(t, "postern.yaml", unreachable+`      publish:
        does: Publish a page, and pay its author.
        credential: editor
        steps:
          - {id: page, mcp: {tool: put}, undo: {mcp: {tool: remove, args: {id: "${steps.last.body.id}"}}}}
          - id: fee
            service: bank
            credential: payer
            http: {method: POST, path: /fees}
            settle: {http: {path: /fees}, succeeded_if: steps.last.status == 200}
      announce: {does: Announce a page., credential: editor, steps: [{id: mail, mcp: {tool: mail}, safe: false}, {id: post, mcp: {tool: post}, safe: false}]}
tests:
  - {name: finished, calls: [{tool: wiki_publish, replies: [{json: {id: 1}}, {json: {fee: 2}}], expect: result.result.fee == 2}]}
  - name: undone
    calls:
      - tool: wiki_publish
        args: {idempotency_key: k}
        replies: [{json: {id: 1}}, {status: 422}, {}]
        error: invalid_arguments
        expect: ['error.details.status == "undone"', 'error.details.undone == ["page"]']
      - {tool: wiki_publish, args: {idempotency_key: k}, error: undone}
  - name: its undo fails
    calls: [{tool: wiki_publish, replies: [{json: {id: 1}}, {status: 422}, {status: 429}], error: partly_done, expect: error.details.undo_failed == "page"}]
  - name: unknown
    calls: [{tool: wiki_publish, replies: [{json: {id: 1}}, {status: 500}], error: outcome_unknown, expect: error.details.unknown == "fee"}]
  - name: the same call goes on
    calls:
      - {tool: wiki_announce, replies: [{}, {status: 429}], error: partly_done, expect: 'error.details.done == ["mail"]'}
      - {tool: wiki_announce, replies: [{json: {id: 3}}], expect: result.result.id == 3}
`)
	got, _ := run(t, 0, "test")
	wantText(t, got, "5 passed, 0 failed, 0 left out")
	wantFiles(t, box.state)
}

func TestATaskChangesItsDatabaseOnlyWithWrites(t *testing.T) {
	const (
		post = `service: api, credential: open, http: {method: POST, path: /a}`
		add  = `service: notes, credential: own, sql: "INSERT INTO notes (text) VALUES ('milk')"`
	)
	for name, test := range map[string]struct{ steps, call string }{
		"a later effect": {`{` + post + `}, {` + add + `}`, `replies: [{}]`},
		"an undo":        {`{` + post + `, undo: {` + add + `}}, {` + post + `}`, `replies: [{}, {status: 409}], error: rejected`},
	} {
		t.Run(name, func(t *testing.T) {
			box := newSandbox(t)
			db := newNotes(t, `services:
  notes: {type: sqlite, credentials: {own: {dsn: notes.db}}}
  api:
    type: http
    url: {env: POSTERN_TEST_UNSET}
    credentials: {open: {none: true}}
    write: {both: {does: Do both., steps: [`+test.steps+`]}}
tests: [{name: both, calls: [{tool: api_both, `+test.call+`}]}]
`)
			got, _ := run(t, 0, "test")
			wantText(t, got, "1 passed")
			wantCount(t, db, "notes", 0)
			run(t, 0, "test", "--writes")
			wantCount(t, db, "notes", 1)
			wantFiles(t, box.state) // No lasting chain says that the API was changed.
		})
	}
}

func TestPublishedTestsPass(t *testing.T) {
	root := must(os.Getwd()) + "/../../../../"
	newSandbox(t)
	write(t, "page.yaml", strings.TrimPrefix(strings.Split(string(must(os.ReadFile(root+"docs/reference/testing.md"))), "```")[1], "yaml"))
	write(t, "guide.yaml", strings.TrimPrefix(strings.Split(string(must(os.ReadFile(root+"docs/reference/effects.md"))), "```")[1], "yaml"))
	for _, file := range []string{"page.yaml", "guide.yaml", root + "examples/http/postern.yaml", root + "examples/mcp/postern.yaml"} {
		got, _ := run(t, 0, "test", "-c", file)
		wantText(t, got, "0 failed, 0 left out")
	}
}

func TestTheCallerMayHaveClaims(t *testing.T) {
	newSandbox(t)
	write(t, "postern.yaml", `services:
  db:
    type: sqlite
    credentials: {file: {dsn: empty.db}}
    read:
      me: {does: Show the tenant., credential: file, bind: {tenant: caller.claims.tenant}, sql: "SELECT :tenant AS tenant", returns: {kind: one}}
tests:
  - {name: with, as: {claims: {tenant: 7}}, calls: [{tool: db_me, expect: result.tenant == 7}]}
  - {name: without, calls: [{tool: db_me, error: forbidden}]}
`)
	write(t, "empty.db", "")
	got, _ := run(t, 0, "test")
	wantText(t, got, "2 passed")
	got, _ = run(t, 0, "call", "db_me", "--claim", "tenant=acme", "--claim", "other=1")
	wantText(t, got, `"tenant": "acme"`)
	got, _ = run(t, 0, "call", "db_me", "--claim", "tenant:=7")
	wantText(t, got, `"tenant": 7`)
	_, log := run(t, 2, "call", "db_me", "--claim", "sub=another")
	wantText(t, log, "its own sub", "--subject")
	write(t, "postern.yaml", strings.Replace(string(must(os.ReadFile("postern.yaml"))), "{tenant: 7}", "{groups: [a]}", 1))
	got, _ = run(t, 1, "check")
	wantText(t, got, "its own `groups`")
}
