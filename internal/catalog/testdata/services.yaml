services:
  bad name:
    type: sqlite
    credentials: {c: {dsn: a.db}}
    write: {t: {does: D., credential: c, sql: SELECT 1}}
  untyped: {}
  mistyped: {type: postgresql}
  no_login:
    type: sqlite
    read: {t: {does: D., credential: c, sql: SELECT 1}}
  no_logins: {type: sqlite, credentials: {}}
  a:
    type: postgres
    credentials: {reader: {dsn: {env: A}}, blank: }
    read:
      first: {does: D., credential: reader, sql: SELECT 1}
      unnamed: {does: D., sql: SELECT 1}
      misnamed: {does: D., credential: raeder, sql: SELECT 1}
      listed: {does: D., credential: [reader], sql: SELECT 1}
      elsewhere:
        does: D.
        steps:
          - {service: nowhere_at_all, sql: SELECT 1}
          - {service: mistyped, sql: SELECT 1}
    write:
      shared: {does: D., credential: reader, sql: DELETE FROM t}
