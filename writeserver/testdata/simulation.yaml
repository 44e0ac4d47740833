# Nothing here is reached: the simulation stands in for the backends.
# A tool's first lock is on its thing, and a second is on the whole service.
# sim_edits_test.go makes the other versions, by replacing texts.
auth: {issuers: [{url: "https://login.example.com"}], proof_key: {file: unused}}
x-defaults: &defaults
  does: Test.
  use_when: Asked.
  credential: open
  timeout: 200ms
  requires: none
  duplicates: {window: 1000ms}
  args:
    thing: {type: string}
    note: {type: string, optional: true, sensitive: true}
    amount: {type: integer, default: 1}
    # rush: {type: boolean, default: false}
x-http: &http
  <<: *defaults
  errors: [{status: 402, message: Refused.}]
  http: &change {method: POST, path: /changes, json: [
    "${args.thing}", "${args.note}", "${args.amount}", "${'no rush'}", "${'no groups'}", "${'no jti'}", "${'no tenant'}", "${'no customer'}"]}
x-approval: &approval {by: '"finance" in approver.groups', summary: Change it., expires: 1s}
x-settle: &settle
  http: {path: "/changes/${operation.id}"}
  succeeded_if: steps.last.status == 200

services:
  plain:
    type: http
    url: http://127.0.0.1:1
    credentials: {open: {none: true}}
    defaults: {write: *http}
    write:
      send: {}
      slow: {locks: ["thing:${args.thing}"], timeout: 1s}
      exclusive: {locks: ["thing:${args.thing}", all]}
      by_thing: {duplicates: {window: 1s, args: [thing]}}
      by_anyone: {duplicates: {window: 3s, args: [thing], by: all}}
      unsuspecting: {duplicates: false}
      looked_up: {locks: ["thing:${args.thing}"], timeout: 1s, settle: *settle}
  keyed:
    type: http
    url: http://127.0.0.1:1
    idempotency: {header: Idempotency-Key, kept_for: 2500ms}
    credentials: {open: {none: true}}
    defaults: {write: *http}
    write:
      send: {}
      locked: {locks: ["thing:${args.thing}"], duplicates: false}
      looked_up: {locks: ["thing:${args.thing}"], settle: *settle}
  forgetful:
    type: http
    url: http://127.0.0.1:1
    idempotency: {header: Idempotency-Key, kept_for: 1s}
    credentials: {open: {none: true}}
    write:
      send: *http
  ledger:
    type: sqlite
    receipts: receipts
    credentials: {open: {dsn: unused.db}}
    defaults:
      write:
        <<: *defaults
        errors: [{sqlstate: "23505", message: Refused.}]
        bind: &binds {hurry: "'no rush'", team: "'no groups'", token: "'no jti'", tenant: "'no tenant'", customer: "'no customer'"}
        sql: &insert INSERT INTO changes VALUES (:thing, :note, :amount, :hurry, :team, :token, :tenant, :customer)
    read:
      identify: {does: Test., credential: open, sql: SELECT 1 AS id, proves: {name: identity, values: {customer: steps.last.row.id}}}
    write:
      slow: {locks: ["thing:${args.thing}"], timeout: 1s}
      exclusive: {locks: ["thing:${args.thing}", all], duplicates: {window: 1s, by: all}}
      unsuspecting: {duplicates: false}
  gated:
    type: http
    url: http://127.0.0.1:1
    credentials: {open: {none: true}}
    defaults: {write: *http}
    write:
      counted: {budget: [{calls: 2, per: 700ms}]}
      summed: {budget: [{sum: args.amount*10, max: 30, per: 700ms, by: all}, {calls: 2, per: 200ms}], duplicates: false}
      confirmed: {confirm: true, duplicates: false}
      approved: {approval: {<<: *approval, when: args.thing == "x"}, duplicates: false}
  previewed:
    type: http
    url: http://127.0.0.1:1
    credentials: {open: {none: true}}
    defaults: {write: {<<: *http, locks: ["thing:${args.thing}"], preview: {http: {path: "/things/${args.thing}"}}}}
    write:
      send: {}
      confirmed: {confirm: true}
      approved: {approval: {<<: *approval, count: 2}, budget: [{calls: 2, per: 700ms}]}
  # sim_tasks_test.go says again what these steps are. Each tool has *change, so that every edit reaches it.
  tasks:
    type: http
    url: http://127.0.0.1:1
    credentials: {open: {none: true}}
    defaults: {write: {<<: *defaults, errors: [{status: 402, message: Refused.}]}}
    write:
      send: {locks: &lock ["thing:${args.thing}"], http: *change}
      stay: {locks: *lock, http: *change, undo: &undoByReply {http: {method: DELETE, path: "/changes/${steps.last.body.id}"}}}
      book:
        locks: *lock
        steps:
          - &row {id: row, service: ledger, credential: open, bind: *binds, sql: *insert, undo: {sql: DELETE FROM changes WHERE thing = :thing}}
          - &hotel {id: hotel, service: keyed, credential: open, http: *change, undo: *undoByReply}
          - &car {id: car, when: args.thing == "x", http: *change, settle: *settle, undo: {http: {method: DELETE, path: /cars}, settle: *settle}}
          - {id: flight, http: {method: POST, path: "/flights/${steps.hotel.body.id}"}, undo: {http: {method: DELETE, path: /flights}}}
        returns: {fields: {reply: steps.row.rows}}
      slow:
        locks: *lock
        timeout: 1s
        steps: [*car, *row, &mail {id: mail, http: *change}]
      pay:
        locks: *lock
        budget: [{calls: 2, per: 700ms}]
        steps:
          - &pay {id: pay, http: *change, settle: *settle}
          - *hotel
          - &ticket {id: ticket, http: {method: POST, path: "/tickets/${steps.pay.body.id}"}, settle: *settle}
      unlocked:
        duplicates: false
        budget: [{calls: 3, per: 700ms, by: all}]
        steps: [*row, *pay, *ticket, *car]
      undone:
        steps: [*hotel, *row]
      approved:
        locks: *lock
        approval: *approval
        budget: [{calls: 2, per: 700ms}]
        steps: [*row, *pay, *mail]
      confirmed:
        locks: *lock
        confirm: true
        preview: {http: {path: "/things/${args.thing}"}}
        steps: [*pay, *row]
