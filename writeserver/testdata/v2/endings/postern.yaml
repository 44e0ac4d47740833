# The files here are what a server left in the second stored format, so they never change.
# The time in redis.txt is 50 years ahead, which keeps the rate limit spent.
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
  api:
    type: http
    url: {file: api.url}
    credentials: {open: {none: true}}
    defaults:
      write: &write
        does: Test.
        credential: open
        scope: write
        timeout: 1m
        args: {order: {type: string}}
    write:
      book:
        locks: ["order:${args.order}"]
        steps:
          - id: hold
            http: {method: POST, path: "/hold/${args.order}"}
            undo: {http: {method: POST, path: "/release/${steps.last.body.id}"}}
          - {id: fly, http: {method: POST, path: "/fly/${steps.hold.body.id}"}}
      grant:
        budget: [{calls: 1, per: 24h}]
        approval: {by: '"finance" in approver.groups', summary: "Grant ${args.order}."}
        http: {method: POST, path: "/grant/${args.order}"}
      guess:
        rate_limit: {calls: 1, per: 24h, by: args.order}
        duplicates: false
        http: {method: POST, path: "/guess/${args.order}"}
  mail:
    type: http
    url: {file: api.url}
    credentials: {open: {none: true}}
    write:
      send: {<<: *write, http: {method: POST, path: "/send/${args.order}"}}
