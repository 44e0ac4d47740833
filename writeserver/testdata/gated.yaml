auth: {proof_key: {file: proof_key}}
read: {url: "http://localhost/read/mcp"}
write:
  wait: 1m
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
services:
  shop:
    type: sqlite
    credentials: {db: {dsn: shop.db}}
    defaults:
      read: {does: Test., credential: db}
      write:
        does: Test.
        credential: db
        timeout: 1m
        requires: identity
        bind: {customer: proof.customer}
        locks: ["customer:${proof.customer}"]
        allow: [{if: '!("banned" in caller.groups)', else: You are banned.}]
    read:
      verify:
        args: {email: {type: string}, brief: {type: boolean, default: false}}
        sql: SELECT id, zip FROM customers WHERE email = :email
        returns: {kind: one, fields: [zip]}
        proves: {name: identity, values: {customer: steps.last.row.id, zip: steps.last.row.zip}}
        rate_limit: {calls: 3, per: 1h, by: args.email}
      verify_briefly:
        sql: SELECT 1 AS id, 'a' AS zip
        proves: {name: identity, values: {customer: steps.last.row.id, zip: steps.last.row.zip}, for: 1s}
      my_payments:
        requires: identity
        bind: {customer: proof.customer}
        allow: [{if: caller.claims.email != "nobody@example.com"}]
        sql: SELECT id FROM payments WHERE customer = :customer ORDER BY id
    write:
      refund:
        args: {payment: {type: integer}, memo: {type: string, optional: true, sensitive: true}}
        preview: &payment
          sql: SELECT cents, state FROM payments WHERE id = :payment AND customer = :customer
          if_none: That is not this customer's payment.
        allow:
          - {if: preview.cents <= 5000 || "managers" in caller.groups, else: "${preview.cents} needs a manager."}
        approval:
          when: preview.cents > 1000
          by: '"finance" in approver.groups'
          summary: Refund ${preview.cents} cents, ${args.memo}.
        duplicates: false
        bind: {cents: preview.cents}
        sql: &refund INSERT INTO refunds (customer, cents) VALUES (:customer, :cents) RETURNING cents
      refund_confirmed:
        args: {payment: {type: integer}}
        preview: *payment
        confirm: true
        duplicates: false
        bind: {cents: preview.cents}
        sql: *refund
      refund_asked:
        args: {payment: {type: integer}, memo: {type: string, optional: true}}
        preview: *payment
        confirm: user
        approval: {when: preview.cents > 1000, by: '"finance" in approver.groups'}
        duplicates: false
        bind: {cents: preview.cents}
        sql: *refund
      refund_own:
        args: {cents: {type: integer}}
        approval: {self: true, expires: 1s}
        sql: *refund
      credit:
        requires: none
        args: {cents: {type: number, optional: true}, n: {type: integer, default: 0}}
        budget:
          - {calls: 5, per: 1h}
          - {sum: args.cents, max: 100.5, per: 1h, by: all}
        sql: INSERT INTO refunds (cents) VALUES (:cents)
      credit_briefly:
        requires: none
        args: {cents: {type: integer}}
        budget: [{calls: 1, per: 500ms}]
        sql: INSERT INTO refunds (cents) VALUES (:cents)
      note:
        bind: {}
        locks: []
        sql: INSERT INTO refunds (cents) VALUES (1) RETURNING 'private' AS said
      enter_code:
        requires: none
        args: {code: {type: string}}
        sql: UPDATE customers SET code = NULL WHERE code = :code RETURNING id
        proves: {name: code, values: {customer: steps.last.row.id}}
      guess_code:
        requires: none
        args: {email: {type: string}, code: {type: string}}
        duplicates: false
        sql: UPDATE customers SET zip = zip WHERE email = :email RETURNING iif(code = :code, id, NULL) AS id
        proves: {name: guessed, values: {customer: steps.last.row.id}}
        rate_limit: {calls: 2, per: 1h, by: args.email}
      close_account:
        requires: code
        sql: INSERT INTO refunds (customer, cents) VALUES (:customer, 1)
