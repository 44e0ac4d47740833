auth: {proof_key: {file: proof_key}}
read: {url: "http://localhost/read/mcp", access_log: true}
write:
  wait: 50ms
  approvals: {url: "http://localhost/approvals", client: {id: pages}, max_waiting: 2}
services:
  shop:
    type: sqlite
    credentials: {db: {dsn: shop.db}}
    defaults:
      read: &defaults
        does: Test.
        credential: db
        requires: identity
        about: {customer: proof.id}
        bind: {customer: proof.id}
      write:
        <<: *defaults
        timeout: 1m
        args: {cents: {type: integer, default: 1}, memo: {type: string, optional: true, sensitive: true}}
        sql: INSERT INTO refunds (customer, cents) VALUES (:customer, :cents) RETURNING customer
    read:
      verify:
        requires: none
        args: {name: {type: string}}
        sql: SELECT :name AS id
        returns: {kind: one}
        proves: {name: identity, values: {id: steps.last.row.id}}
      refunds: {sql: SELECT cents FROM refunds WHERE customer = :customer}
      find: {requires: none, about: {customer: args.name}, args: {name: {type: string, optional: true}}, sql: SELECT 1}
    write:
      refund:
        preview: {sql: "SELECT count(*) AS refunds, :memo AS memo FROM refunds WHERE customer = :customer"}
        allow: [{if: args.cents < 100}]
      ask: {approval: {by: '"finance" in approver.groups'}}
      confirm: {confirm: true}
      note: {requires: none, sql: INSERT INTO refunds (cents) VALUES (:cents)}
      tag:
        requires: none
        about: {customer: args.name, session: caller.claims.jti}
        args: {name: {type: string, optional: true}}
        sql: INSERT INTO refunds (customer) VALUES (:name)
