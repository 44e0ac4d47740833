write: # None of these is set, and the read server must not ask for them.
  url: https://mcp.example.com/write/mcp
  redis: {env: UNSET_REDIS}
  secret: {file: missing/secret}
  audit: {store: {env: UNSET_STORE}, signing_key: {file: missing/audit.pem}}
services:
  shop:
    description: Orders.
    type: sqlite
    credentials:
      reader: {dsn: shop.db}
      clerk: {dsn: {env: UNSET_DSN}}
    defaults:
      read: {credential: reader, does: Test.}
    read:
      orders:
        args: {upto: {type: integer, default: 1000000}}
        sql: SELECT id, cents FROM orders WHERE id <= :upto ORDER BY id
        returns: {sums: [cents], more: "Lower upto from ${args.upto}."}
      ids:
        sql: SELECT id FROM orders ORDER BY id
      notes:
        max_bytes: 600
        sql: SELECT id, note FROM notes ORDER BY id
      notes_in_memory:
        max_bytes: 600
        steps: [{id: all, sql: "SELECT id, note FROM notes ORDER BY id"}]
        returns: {at: steps.all.rows}
      notes_by_key:
        max_bytes: 600
        bind: {last: 'page.?token.orValue("0")', size: page.size}
        sql: SELECT id, note FROM notes WHERE id > CAST(:last AS INTEGER) ORDER BY id LIMIT :size
        returns: {next: "steps.last.rows[size(steps.last.rows) - 1].id"}
      notes_by_number:
        max_bytes: 600
        bind: {skip: (page.number - 1) * page.size, size: page.size}
        sql: SELECT id, note FROM notes ORDER BY id LIMIT :size OFFSET :skip
      note:
        max_bytes: 600
        args: {from: {type: integer}, to: {type: integer}}
        sql: SELECT id, note, 'theirs' AS hint FROM notes WHERE id BETWEEN :from AND :to ORDER BY id
        returns: {kind: one}
      summary:
        args: {id: {type: integer}, verbose: {type: boolean, default: false}}
        steps:
          - id: order
            sql: SELECT id, cents FROM orders WHERE id = :id
            if_none: No order ${args.id}.
          - fail_if: steps.order.row.cents > 500
            message: Order ${args.id} is too dear at ${steps.order.row.cents}.
          - id: extra
            when: args.verbose
            bind: {next: steps.order.row.id + 1}
            sql: SELECT cents FROM orders WHERE id = :next
        returns:
          kind: one
          at: steps.order.row
          fields: {order: item.id, next: steps.extra.row.cents, by: {who: caller.subject, mail: caller.email}}
        errors:
          - {if: steps.last.row.cents == 130, code: forbidden, message: That one is private.}
      broken:
        sql: SELECT secret_column FROM orders
      endless:
        timeout: 50ms
        sql: WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n
    write:
      wipe:
        does: Test.
        credential: clerk
        sql: DELETE FROM orders
