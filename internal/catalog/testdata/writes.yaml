services:
  db:
    type: sqlite
    receipts: "receipts; DROP TABLE t"
    credentials: {c: {dsn: a.db}}
    defaults:
      write: {credential: c, does: D., args: {id: {type: string}}, sql: DELETE FROM t}
    write:
      late_lock: {locks: ["${operation.id}", "${steps.last.row.id}"]}
      misspelled: {duplicates: {args: [idd], by: everyone}}
      not_raw: {returns: {kind: raw}}
      settled: {settle: {sql: SELECT 1, succeeded_if: "true"}}
  api:
    type: http
    url: https://api.example.com
    headers: {Authorization: shared, Host: other}
    credentials:
      shared: {bearer: {env: TOKEN}}
      two_ways: {bearer: {env: TOKEN}, none: true}
      open: {none: true}
    defaults:
      read: {credential: open, does: D.}
      write: {credential: open, does: D.}
    read:
      posts: {http: {method: POST, path: /search}}
      searches: {http: {method: POST, path: /search}, safe: true, credential: shared}
      paths: {steps: [{http: {path: "tickets"}}, {http: {path: "/tickets?open"}}]}
      wrong_action: {sql: SELECT 1}
      files: {safe: true, http: {method: POST, path: /a, headers: {content-type: a}, multipart: {a: [{name: a, encoding: hex}]}, body: [a]}}
    write:
      shares: {http: {method: POST, path: /a}, credential: shared}
      two_effects: {steps: [{http: {method: POST, path: /a}}, {service: db, credential: c, sql: DELETE FROM t}]}
      too_late: {steps: [{http: {method: POST, path: /a}}, {fail_if: "true", message: No.}]}
      no_effect: {http: {path: /a}, safe: true}
      changing_settle: {http: {method: POST, path: /a}, settle: {http: {method: POST, path: /a}, succeeded_if: "true"}}
  docs:
    type: files
    credentials: {all: {root: docs}}
    write:
      edit: {does: D., credential: all, file: a.md}
  upstream:
    type: mcp
    command: []
    credentials: {child: {bearer: {env: TOKEN}}, other: {none: true}}
    read:
      pinned: {does: D., credential: child, mcp: {tool: a, pin: "sha256:9f2c"}}
    write:
      either: {does: D., steps: [{credential: other, mcp: {tool: a}}, {service: db, credential: c, sql: SELECT charge()}]}
