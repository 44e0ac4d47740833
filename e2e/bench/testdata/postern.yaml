services:
  billing:
    description: Invoices and payments.
    type: postgres
    credentials:
      reader: {dsn: {env: READER_DSN}}
      cashier: {dsn: {env: WRITER_DSN}}
    read:
      get_invoice:
        does: Show one invoice.
        credential: reader
        args:
          id: {type: integer, description: The invoice's number.}
        sql: SELECT id, customer_id, customer, status, total_cents, issued_at FROM invoices WHERE id = :id
        returns: {kind: one}
      list_invoices:
        does: List a customer's invoices.
        credential: reader
        args:
          id: {type: integer, description: The customer's number.}
        sql: SELECT id, customer_id, customer, status, total_cents, issued_at FROM invoices WHERE customer_id = :id ORDER BY id
    write:
      record_payment:
        does: Record a payment against one invoice.
        credential: cashier
        args:
          invoice_id: {type: integer, description: The invoice's number.}
          cents: {type: integer, minimum: 1, description: The amount.}
          note: {type: string, description: What the payment is for.}
        allow:
          - {if: 'args.cents <= 500000 || "managers" in caller.groups', else: Only a manager can record this much.}
        locks: ["invoice:${args.invoice_id}"]
        sql: INSERT INTO payments (invoice_id, cents, note) VALUES (:invoice_id, :cents, :note) RETURNING id, invoice_id
  archive:
    description: Invoices behind an API.
    type: http
    url: {env: API_URL}
    credentials:
      viewer: {bearer: {env: API_TOKEN}}
    read:
      get_invoice:
        does: Show one invoice.
        credential: viewer
        args:
          id: {type: integer, description: The invoice's number.}
        http: {method: GET, path: "/invoices/${args.id}"}
  registry:
    description: Invoices behind an MCP server.
    type: mcp
    url: {env: UPSTREAM_URL}
    credentials:
      viewer: {bearer: {env: API_TOKEN}}
    read:
      get_invoice:
        does: Show one invoice.
        credential: viewer
        args:
          id: {type: integer, description: The invoice's number.}
        mcp: {tool: invoice, args: {id: "${args.id}"}}
  ledger:
    description: Payments behind an API.
    type: http
    url: {env: LEDGER_URL}
    credentials:
      cashier: {bearer: {env: API_TOKEN}}
    write:
      record_payment:
        does: Record a payment against one invoice.
        credential: cashier
        args:
          invoice_id: {type: integer, description: The invoice's number.}
          cents: {type: integer, minimum: 1, description: The amount.}
          note: {type: string, description: What the payment is for.}
        allow:
          - {if: 'args.cents <= 500000 || "managers" in caller.groups', else: Only a manager can record this much.}
        locks: ["invoice:${args.invoice_id}"]
        http: {method: POST, path: /payments, json: {invoice_id: "${args.invoice_id}", cents: "${args.cents}", note: "${args.note}"}}
