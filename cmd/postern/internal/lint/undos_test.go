package lint_test

import (
	"testing"

	"github.com/postern-mcp/postern/internal/catalog/rule"
)

// onTask has `mail`, `post` and `add` for steps that change something.
const onTask = `x-steps:
  - &mail {service: api, credential: open, http: {method: POST, path: /mail}}
  - &post {service: api, credential: open, http: {method: POST, path: /post}}
  - &add {sql: INSERT INTO t VALUES (1)}
services:
  api: {type: http, url: "https://example.com", credentials: {open: {none: true}}}
  billing:
    write: {record_payment: {sql: null, returns: {fields: [id]}, %s}}`

func TestARefusalAfterAStepWithoutAnUndo(t *testing.T) {
	t.Parallel()
	const check, advice = `{fail_if: args.amount > 9, message: Ask for less.}`, "message: Ask the user."
	wantRules(t, onTask, rule.NoUndo,
		"steps: [*mail, "+check+", *post]",
		"steps: [*mail, {sql: SELECT id FROM t, if_none: Ask the user.}, *add]",
		"steps: [*mail, {sql: UPDATE t SET a = 1 WHERE id = :invoice_id}]",
		"steps: [*mail, *add], errors: [{sqlstate: '23505', "+advice+"}]",
		"steps: [*add, *post], errors: [{status: 402, "+advice+"}]",
		"steps: [*mail, {<<: *post, id: p}], errors: [{if: steps.p.status == 402, "+advice+"}]",
		"steps: [{<<: *add, undo: {sql: DELETE FROM t}}, *mail, "+check+", *post]")
	wantRules(t, onTask, "",
		"steps: [*mail, *post]",
		"steps: ["+check+", *mail, *post]",
		"steps: [*add, "+check+", *post]", // The check rolls the transaction back.
		"steps: [{<<: *mail, undo: {http: {method: DELETE, path: /mail}}}, "+check+", *post]",
		"steps: ["+check+", *mail, {sql: UPDATE t SET a = 1}]",
		"steps: [*mail, {sql: UPDATE t SET a = 1, rows: {min: 0, max: 1}}]",
		"steps: [*mail, *post], errors: [{status: 402, "+advice+"}]",
		"steps: [*add, *post], errors: [{status: 429, code: rate_limited, "+advice+"}]",
		"steps: [{<<: *mail, when: args.amount > 1}, {sql: DELETE FROM t, when: args.amount == 1}]",
		"steps: [*mail, "+check+", *post], waive: {no-undo: A stray mail does no harm.}")
}

func TestRulesSeeEachEffectAndUndo(t *testing.T) {
	t.Parallel()
	wantRules(t, onTask, rule.SuccessRule, "steps: [{<<: *mail, undo: {http: {method: POST, path: /chat.deleteMessage}}}]",
		"steps: [{<<: *mail, id: m}, {<<: *post, when: steps.m.body.ok}]")
	wantRules(t, onTask, "", "steps: [{<<: *mail, undo: {http: {method: DELETE, path: \"/mail/\\u200b\"}}}]")
	wantRules(t, onTask, rule.HiddenCharacters, "steps: [{<<: *add, undo: {sql: \"DELETE FROM t -- \\u200b\"}}]")
	const others = `}, a: {does: Close the day., use_when: The till is counted., sql: CALL a()}, b: {does: Purge drafts., use_when: Old drafts should go., sql: CALL b()`
	wantRules(t, onTask, rule.OneWriteCredential, "steps: [*mail, *add]"+others)
}
