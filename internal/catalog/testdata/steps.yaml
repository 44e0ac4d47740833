services:
  a:
    type: postgres
    credentials: {r: {dsn: {env: R}}, w: {dsn: {env: W}}, other: {dsn: {env: O}}}
    defaults:
      read: {credential: r, does: D.}
      write: {credential: w, does: D.}
    read:
      parameters:
        args: {id: {type: string}}
        bind: {id: caller.subject, who: caller.emial}
        sql: |
          SELECT 1 FROM t
          WHERE a = :idd AND b = :who
      spliced: {sql: "SELECT ${args.id}"}
      stacked: {sql: SELECT 1; SELECT 2}
      changing: {sql: WITH d AS (DELETE FROM t RETURNING 1) SELECT 1}
      both: {sql: SELECT 1, steps: [{sql: SELECT 2}]}
      unlisted: {steps: SELECT 1}
      bare: {steps: [SELECT 1]}
      checks_only: {steps: [{fail_if: "true", message: No.}]}
      ids:
        steps:
          - {id: a, sql: SELECT 1, when: has(steps.b.row)}
          - {id: a, sql: SELECT 1, if_none: "No ${args.id}."}
          - {id: last, sql: SELECT 1, if_none: "No ${args"}
          - {id: b-c, sql: SELECT 1, bind: {op: operation.id}}
          - {fail_if: caller.subject}
          - {fail_if: "${true}", message: No., sql: SELECT 1}
    write:
      two_effects:
        steps:
          - {sql: DELETE FROM t}
          - {sql: DELETE FROM u, credential: other}
      counts:
        steps:
          - {sql: SELECT 1, rows: 1}
          - {sql: DELETE FROM t, rows: -1}
          - {sql: DELETE FROM t, rows: {}}
          - {sql: DELETE FROM t, rows: {min: 2, max: 1}}
          - {sql: DELETE FROM t, rows: size(args.ids)}
