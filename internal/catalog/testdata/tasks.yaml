services:
  db:
    type: sqlite
    credentials: {one: {dsn: a.db}, two: {dsn: b.db}, reader: {dsn: a.db}}
    defaults: {write: {does: Test., credential: one}}
    read:
      looks: {does: Test., credential: reader, steps: [{sql: SELECT 1, undo: {sql: DELETE FROM t}}]}
    write:
      split_undo:
        steps:
          - {sql: DELETE FROM t, undo: {sql: DELETE FROM a}}
          - {sql: DELETE FROM u, undo: {sql: DELETE FROM b, credential: two}}
      settles: {steps: [{sql: DELETE FROM t, settle: {sql: SELECT 1, succeeded_if: "true"}}, {sql: DELETE FROM u, credential: two}]}
  api:
    type: http
    url: https://api.example.com
    credentials: {open: {none: true}}
    defaults: {write: {does: Test., credential: open}}
    write:
      reads_ahead:
        steps:
          - {http: &post {method: POST, path: /a}, undo: {http: {method: DELETE, path: "/a/${steps.later.body.id}"}}}
          - {id: later, http: *post}
      two_requests: {http: *post, undo: [{http: *post}, {http: *post}]}
      two_actions: {http: *post, undo: {http: *post, go: other}}
      no_request: {http: *post, undo: {}}
      nested: {http: *post, undo: {http: *post, undo: {http: *post}}}
      only_reads: {steps: [{http: *post, safe: true, undo: {http: *post}}, {http: *post}]}
      beside: {steps: [{http: *post}], undo: {http: *post}}
      whose_settle: {steps: [{http: *post}, {http: *post}], settle: &settle {http: {path: /a}, succeeded_if: "true"}}
      settles_a_read: {steps: [{http: {path: /a}, settle: {<<: *settle}}, {http: *post}]}
      settles_by_its_own:
        steps:
          - {http: *post}
          - {id: found, http: {path: /a}}
          - {http: *post, settle: {http: {path: "/a/${steps.found.body.id}"}, succeeded_if: "true"}}
      checks_too_late: {steps: [{http: *post}, {http: *post}, {fail_if: "true", message: No.}]}
      sixteen: {steps: [&s {http: *post}, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s]}
      seventeen: {steps: [*s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s, *s]}
      no_credential: {steps: [{service: db, sql: DELETE FROM t, undo: {sql: DELETE FROM u}}]}
      wrong_service: {steps: [{service: db, credential: one, http: *post, undo: {http: *post}, settle: *settle}]}
