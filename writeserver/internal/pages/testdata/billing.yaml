write:
  approvals:
    url: PAGES_URL
    client: {id: pages, secret: {file: pages_secret}, scopes: [groups]}
    operators: '"sre" in approver.groups'
services:
  billing:
    type: sqlite
    credentials: {db: {dsn: billing.db}}
    defaults:
      write: {does: Test., scope: write, credential: db, timeout: 1m}
    write:
      verify_customer:
        duplicates: false
        sql: INSERT INTO checks VALUES ('cus_1042') RETURNING customer
        proves: {name: identity, values: {customer_id: steps.last.row.customer}}
      refund_payment:
        args:
          payment_id: {type: integer}
          note: {type: string, optional: true}
          lines: {type: array, items: {type: array, items: {type: number}}, optional: true}
        requires: identity
        preview: {sql: "SELECT customer, invoice, paid_on, cents FROM payments WHERE id = :payment_id"}
        approval:
          by: '"finance" in approver.groups && approver.claims.email_verified'
          summary: Refund ${preview.cents} cents to ${preview.customer}
        sql: INSERT INTO refunds VALUES (:payment_id)
  bank:
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    write:
      send_payout:
        does: Test.
        scope: write
        credential: open
        timeout: 1s
        args: {status: {type: integer}, payout: {type: string}}
        http: {method: POST, path: "/${args.status}", json: {payout: "${args.payout}"}}
