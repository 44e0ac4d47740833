services:
  bank:
    type: sqlite
    credentials:
      clerk: {dsn: bank.db}
      viewer: {dsn: bank.db}
    defaults:
      write: {credential: clerk, does: Test., timeout: 1m}
    write:
      pay:
        args:
          cents: {type: number}
          memo: {type: string, default: none}
          card: {type: string, optional: true, sensitive: true}
        bind: {op: operation.id, tenant: caller.?client.orValue(null)}
        sql: |
          INSERT INTO payments (op, cents, memo, tenant) VALUES (:op, :cents, :memo, :tenant)
          RETURNING id, 'charged to ' || :card AS receipt
        errors:
          - {constraint: positive, code: invalid_arguments, message: "Cents on ${args.card} must be above zero."}
      pay_then_refuse:
        steps:
          - sql: INSERT INTO payments (cents) VALUES (1)
          - {fail_if: "true", message: Changed my mind.}
      relabel:
        args: {ids: {type: array, items: {type: integer}}}
        sql: UPDATE payments SET memo = 'new' WHERE id IN (:ids)
        rows: size(args.ids)
      relabel_all:
        sql: UPDATE payments SET memo = 'all'
        if_none: There is nothing to relabel.
      pay_unshaped:
        sql: INSERT INTO payments (cents) VALUES (1) RETURNING id
        returns: {fields: {oops: item.id / 0}}
      pay_orphan:
        sql: INSERT INTO payments (cents, parent) VALUES (1, 999)
        errors: [{sqlstate: "23503", code: not_found, message: No such parent.}]
      pay_count:
        steps:
          - {id: seen, credential: viewer, sql: SELECT count(*) + 1 AS n FROM payments}
          - {bind: {n: steps.seen.row.n}, sql: "INSERT INTO payments (cents) VALUES (:n) RETURNING cents"}
