# The files here are what a server left in the second stored format, so they never change.
# Its clock was 50 years ahead, which keeps every window open. Only the task `between` is
# from the past, since no replica takes up a task before its owner's lease has run out.
auth: {issuers: [{url: "https://login.example.com"}]}
write:
  url: http://localhost/write/mcp
  redis: {file: redis.url}
  secret: {file: secret}
  audit: {store: "sqlite:audit.db", signing_key: {file: audit.pem}}
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
  lease: 2s
  wait: 0s
services:
  shop:
    type: sqlite
    receipts: postern_receipts
    credentials: {db: {dsn: shop.db}}
    write:
      tag:
        does: Test.
        credential: db
        scope: write
        timeout: 1m
        sql: INSERT INTO credits VALUES (1) RETURNING x'00ff' AS tag
        undo: {bind: {tag: steps.last.row.tag}, sql: "INSERT INTO credits SELECT -1 WHERE :tag = x'00ff'", rows: 1}
  api:
    type: http
    url: {file: api.url}
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Test.
        credential: open
        scope: write
        timeout: 1m
        args: {order: {type: string}}
    write:
      book:
        steps:
          - id: hold
            http: {method: POST, path: "/hold/${args.order}"}
            undo: {http: {method: POST, path: "/release/${steps.last.body.id}"}}
          - {id: fly, http: {method: POST, path: "/fly/${steps.hold.body.id}"}, undo: {http: {method: POST, path: "/land/${args.order}"}}}
      sell:
        locks: ["order:${args.order}"]
        steps:
          - {id: charge, http: {method: POST, path: "/charge/${args.order}"}}
          - id: ship
            http: {method: POST, path: "/ship/${steps.charge.body.id}"}
            settle: {http: {path: /orders}, succeeded_if: steps.last.status == 200}
          - {id: mail, http: {method: POST, path: "/mail/${steps.charge.body.id}"}}
      refund:
        args: &amount {order: {type: string}, cents: {type: integer}}
        about: {customer: caller.claims.customer}
        budget: [&goodwill {name: goodwill, sum: args.cents, max: 100, per: 24h, by: caller.claims.customer}]
        http: {method: POST, path: "/refund/${args.order}"}
      voucher:
        args: *amount
        about: {customer: caller.claims.customer}
        budget: [*goodwill, {calls: 1, per: 24h, by: caller.claims.customer}, {name: vouchers, calls: 2, per: 24h, by: all}]
        http: {method: POST, path: "/voucher/${args.order}"}
      grant:
        duplicates: false
        approval: {by: '"finance" in approver.groups', count: 2, summary: "Grant ${args.order}."}
        http: {method: POST, path: "/grant/${args.order}"}
