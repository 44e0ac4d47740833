services:
  db:
    type: sqlite
    credentials:
      open: {dsn: shop.db}
      slow: {dsn: shop.db, rate_limit: {per_second: 20, burst: 1}}
    defaults: {read: {does: Test., scope: read, credential: open}}
    read:
      checked:
        bind: {me: caller.subject}
        steps:
          - {sql: "SELECT 1 WHERE :me = 'owner'", if_none: Not yours.}
          - sql: SELECT id FROM orders ORDER BY id
      checked_by_api:
        bind: {size: page.size, skip: page.offset}
        steps:
          - {service: api, credential: open, http: {path: "/${caller.subject}"}, if_none: Not yours.}
          - sql: SELECT id FROM orders ORDER BY id LIMIT :size OFFSET :skip
      start_only:
        bind: {size: page.size}
        sql: SELECT id FROM orders ORDER BY id LIMIT :size
      three_steps:
        credential: slow
        steps: [{sql: SELECT 1}, {sql: SELECT 2}, {sql: SELECT 3 AS n}]
  api:
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    defaults: {read: {does: Test., scope: read, credential: open, args: {from: {type: string}}, http: {path: "/${args.from}"}}}
    read:
      tickets: {returns: {kind: list, at: steps.last.body.tickets}}
      tickets_if_any: {returns: {kind: list, at: "steps.last.body.?tickets.orValue([])"}}
      exists: {http: {method: HEAD, path: "/${args.from}"}}
      chained:
        steps:
          - http: {path: "/${args.from}"}
          - {fail_if: "false", message: Never.}
          - http: {path: /owner, query: {customer: "${steps.last.body.id}"}}
