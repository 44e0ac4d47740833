# Nothing here is reached: the simulation stands in for the backends.
# A tool's first lock is on its thing, and a second is on the whole service.
x-defaults: &defaults
  does: Test.
  credential: open
  timeout: 200ms
  duplicates: {window: 1s}
  args:
    thing: {type: string}
    note: {type: string, optional: true, sensitive: true}
x-post: &post {method: POST, path: /changes, json: {thing: "${args.thing}", note: "${args.note}"}}
x-settle: &settle
  http: {path: "/changes/${operation.id}"}
  succeeded_if: steps.last.status == 200

services:
  plain:
    type: http
    url: http://127.0.0.1:1
    credentials: {open: {none: true}}
    defaults: {write: {<<: *defaults, http: *post}}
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
    defaults: {write: {<<: *defaults, http: *post}}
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
      send: {<<: *defaults, http: *post}
  ledger:
    type: sqlite
    receipts: receipts
    credentials: {open: {dsn: unused.db}}
    defaults: {write: {<<: *defaults, sql: "INSERT INTO changes VALUES (:thing, :note)"}}
    write:
      slow: {locks: ["thing:${args.thing}"], timeout: 1s}
      exclusive: {locks: ["thing:${args.thing}", all], duplicates: {window: 1s, by: all}}
      unsuspecting: {duplicates: false}
