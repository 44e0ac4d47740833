# The released commit must load this file too.
services:
  shop:
    type: postgres
    receipts: postern_receipts
    credentials:
      reader: {dsn: {env: READER_DSN}}
      writer: {dsn: {env: WRITER_DSN}}
    read:
      verify:
        does: Check who the customer is.
        credential: reader
        scope: read
        timeout: 1m
        args: {customer: {type: integer}}
        sql: SELECT id FROM customers WHERE id = :customer
        returns: {kind: one}
        proves: {name: identity, values: {customer: steps.last.row.id}}
    write:
      book:
        does: Book an order.
        credential: writer
        scope: write
        timeout: 1m
        args: {order: {type: string}}
        sql: INSERT INTO bookings VALUES (:order)
  api:
    type: http
    url: {env: API_URL}
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Act on an order.
        credential: open
        scope: write
        timeout: 1m
        duplicates: {window: 1h}
        args: {order: {type: string}}
        http: {method: POST, path: "/${args.order}"}
    write:
      pay:
        args:
          order: {type: string}
          cents: {type: integer, default: 100}
          card: {type: string, optional: true, sensitive: true}
        locks: ["Order:${args.order}"]
        errors: [{if: steps.last.status == 422, code: rejected, message: It was declined.}]
      post:
        args: {order: {type: string}, cents: {type: integer, default: 100}}
        errors: [{if: steps.last.status == 422, code: rejected, message: "It bounced for ${caller.email}."}]
      share:
        http: {method: POST, path: "/${args.order}", json: {groups: "${caller.groups}"}}
      refund:
        requires: identity
        http: {method: POST, path: "/${args.order}", json: {customer: "${proof.customer}"}}
      credit:
        # An operator may settle its unknown write only after this long.
        timeout: 10s
        args: {order: {type: string}, cents: {type: integer}}
        budget: [{sum: args.cents*1, max: 100, per: 24h}]
      grant:
        approval: {by: '"finance" in approver.groups', summary: "Grant ${args.order}."}
      close:
        preview: {http: {path: /orders}}
        confirm: true
      ship:
        settle:
          http: {path: "/shipped/${args.order}"}
          succeeded_if: steps.last.status == 200
  keyed:
    type: http
    url: {env: API_URL}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials: {open: {none: true}}
    write:
      send:
        does: Send an order.
        credential: open
        scope: write
        # It is sent again only after this long.
        timeout: 10s
        args: {order: {type: string}}
        http: {method: POST, path: "/${args.order}"}
