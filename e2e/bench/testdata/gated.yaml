services:
  billing:
    description: Invoices and payments.
    type: postgres
    receipts: postern_receipts
    credentials:
      reader: {dsn: {env: READER_DSN}}
      cashier: {dsn: {env: WRITER_DSN}}
    read:
      verify_customer:
        does: Check who the customer is.
        credential: reader
        args:
          id: {type: integer, description: The customer's number.}
        sql: SELECT DISTINCT customer_id, customer FROM invoices WHERE customer_id = :id
        returns: {kind: one, fields: [customer]}
        proves: {name: identity, values: {customer_id: steps.last.row.customer_id}}
    write:
      record_payment:
        does: Record a payment of the verified customer.
        credential: cashier
        args:
          invoice_id: {type: integer, description: The invoice's number.}
          cents: {type: integer, minimum: 1, description: The amount.}
          note: {type: string, description: What the payment is for.}
        requires: identity
        bind: {customer: proof.customer_id}
        preview:
          sql: SELECT status, total_cents FROM invoices WHERE customer_id = :customer ORDER BY id LIMIT 1
        allow:
          - {if: 'preview.total_cents <= 500000 || "managers" in caller.groups', else: Only a manager can record this much.}
        budget: [{sum: args.cents, max: 100000000000, per: 24h, by: proof.customer_id}]
        locks: ["invoice:${args.invoice_id}"]
        sql: INSERT INTO payments (invoice_id, cents, note) VALUES (:invoice_id, :cents, :note) RETURNING id, invoice_id
