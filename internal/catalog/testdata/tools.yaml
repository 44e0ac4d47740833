services:
  a:
    type: postgres
    credentials: {r: {dsn: {env: R}}, w: {dsn: {env: W}}, other: {dsn: {env: O}}}
    defaults:
      read: {credential: r, does: D.}
      write: {credential: w, does: D.}
    read:
      first: {sql: SELECT 1}
      twin: {name: a_first, sql: SELECT 1}
      own: {name: postern_get_operation, sql: SELECT 1}
      a.b: {sql: SELECT 1}
      a_name_that_is_far_too_long_for_any_client_to_accept_as_a_tools_own: {sql: SELECT 1}
      unindented:
      idle: {}
      blank: {sql: SELECT 1, name: "", use_when: " "}
      bounds: {sql: SELECT 1, timeout: 2h, max_bytes: 10}
      misplaced: {sql: SELECT 1, rows: 1, destructive: false}
      arguments:
        sql: SELECT :limit, :bare
        args:
          limit: {type: integer}
          bare: string
          zip: {type: string, default: 01234}
          low: {type: integer, minimum: 5, default: 1}
          flag: {type: boolean, optional: maybe}
    write:
      read: {sql: DELETE FROM t}
      keyed: {sql: DELETE FROM t, args: {idempotency_key: {type: string}, limit: {type: integer}}}
