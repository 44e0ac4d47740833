# The files here are what a server left in the first stored format, so they never change.
# Its clock was 50 years ahead, which keeps every window open.
auth: {issuers: [{url: "http://127.0.0.1:13859"}]}
write:
  url: http://localhost/write/mcp
  redis: {file: redis.url}
  secret: {file: secret}
  audit: {store: "sqlite:audit.db", signing_key: {file: audit.pem}}
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
  lease: 200ms
  wait: 0s
services:
  shop:
    type: sqlite
    receipts: postern_receipts
    credentials: {db: {dsn: shop.db}}
    write:
      credit:
        does: Test.
        credential: db
        scope: write
        timeout: 1m
        duplicates: false
        args: {cents: {type: integer}}
        budget: [{sum: args.cents*1, max: 100, per: 24h}]
        sql: INSERT INTO credits VALUES (:cents)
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
        args:
          order: {type: string}
          cents: {type: integer, default: 100}
          card: {type: string, optional: true, sensitive: true}
        http: {method: POST, path: "/${args.order}"}
    write:
      pay: {locks: ["Order:${args.order}"]}
      post:
        errors: [{if: steps.last.status == 422, code: rejected, message: "It bounced for ${caller.email}."}]
      share:
        http: {method: POST, path: "/${args.order}", json: {groups: "${caller.groups}"}}
      bill:
        http: {method: POST, path: "/${args.order}", json: {tenant: "${caller.claims.tenant}"}}
      verify:
        duplicates: false
        proves: {name: identity, values: {customer: args.cents}}
      refund:
        requires: identity
        http: {method: POST, path: "/${args.order}", json: {customer: "${proof.customer}"}}
      grant:
        duplicates: false
        approval: {by: '"finance" in approver.groups', summary: "Grant ${args.order}."}
      close:
        duplicates: false
        preview: {http: {path: /orders}}
        confirm: true
      ship:
        settle:
          http: {path: "/shipped/${args.order}", query: {card: "${args.card}"}}
          succeeded_if: steps.last.status == 200
  keyed:
    type: http
    url: {file: api.url}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials: {open: {none: true}}
    write:
      send:
        does: Test.
        credential: open
        scope: write
        timeout: 1m
        args: {order: {type: string}}
        http: {method: POST, path: "/${args.order}", json: {by: "${caller.email}"}}
