services:
  desk:
    type: "{{.Dialect}}"
    credentials:
      reader: {dsn: {env: READER_DSN}}
      writer: {dsn: {env: WRITER_DSN}}
    defaults:
      read: {credential: reader}
      write: {credential: writer, scope: desk:write}
    read:
      guess:
        does: Guess an order.
        rate_limit: {calls: 1, per: 1h}
        sql: SELECT id FROM orders WHERE id = 1
      verify:
        does: Check an order.
        sql: SELECT id FROM orders WHERE id = 1
        returns: {kind: one}
        proves: {name: order, values: {id: steps.last.row.id}}
    write:
      pay:
        does: Record a payment.
        requires: order
        args: {cents: {type: integer}}
        bind: {id: proof.id, clerk: caller.issuer}
        budget: [{calls: 1, per: 1h}]
        sql: INSERT INTO payments (order_id, cents, clerk) VALUES (:id, :cents, :clerk)
