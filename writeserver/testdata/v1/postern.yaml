# The files here are what a deployment holds in the first stored format, so they never change.
# The chain and the running lease are dated 2100, which keeps every window open.
auth: {issuers: [{url: "https://login.example.com"}]}
write:
  url: http://localhost/write/mcp
  redis: {file: redis.url}
  secret: {file: secret}
  audit: {store: "sqlite:audit.db", signing_key: {file: audit.pem}}
  lease: 200ms
  wait: 0s
services:
  shop:
    type: http
    url: {file: api.url}
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Test.
        credential: open
        timeout: 1m
        args:
          order: {type: string}
          cents: {type: number, default: 100}
          card: {type: string, optional: true, sensitive: true}
        http: {method: POST, path: "/${args.order}", json: {card: "${args.card}", cents: "${args.cents}", by: "${caller.email}"}}
    write:
      pay: {locks: ["order:${args.order}"]}
      refund: {duplicates: {args: [order], by: all}}
      ship:
        settle:
          http: {path: "/${args.order}", query: {card: "${args.card}", by: "${caller.email}"}}
          succeeded_if: steps.last.status == 200
