auth:
  issuers: [{url: https://login.example.com}]
  grants: []
services:
  a:
    type: sqlite
    credentials: {c: {dsn: a.db}}
    defaults:
      read: {credential: c, does: D.}
      write: {credential: c, does: D., args: {n: {type: integer}}, sql: DELETE FROM t}
    read:
      check: {sql: SELECT 1 AS id, proves: {name: identity, values: {id: steps.last.row.id}}}
      needs_a_write: {sql: SELECT 1, requires: code}
      previews: {sql: SELECT 1, preview: {sql: SELECT 1}}
    write:
      other_values: {proves: {name: identity, values: {other: args.n}}}
      circular: {requires: code, proves: {name: code}}
      unproved: {requires: identiy}
      no_such_value: {requires: identity, allow: [{if: proof.customer == 1}]}
      no_such_argument: {allow: [{if: args.amount < 5, else: No.}]}
      no_preview: {allow: [{if: preview.cents < 5}]}
      narrowed: {preview: {sql: SELECT 1 AS cents, fields: [cents]}, allow: [{if: preview.cent < 5}]}
      not_a_condition: {allow: [{if: args.n}]}
      wrong_types: {allow: [{if: args.n == "5"}]}
      no_rules: {allow: []}
      changing_preview: {preview: {sql: DELETE FROM t}}
      early: {bind: {op: operation.id}, preview: {sql: SELECT :op}}
      budgets: {budget: [{per: 1h}, {calls: 1, sum: args.n, per: 1h}, {sum: args.n, per: 1h}, {sum: args.n, max: -1, per: 1h}, {calls: 1}]}
      anyone: {approval: {summary: Do it.}}
      clash: {confirm: true, args: {confirmation: {type: string}}}
      secret_sum: {args: {pay: {type: integer, sensitive: true}}, budget: [{sum: args.pay, max: 5, per: 1h}]}
      forgotten: {budget: null}
      lifted: {budget: [], confirm: users}
  b:
    type: sqlite
    credentials: {c: {dsn: b.db}}
    read:
      mine: {credential: c, does: D., sql: SELECT 1, requires: identity}
    resources:
      mine: {description: D., tool: mine}
