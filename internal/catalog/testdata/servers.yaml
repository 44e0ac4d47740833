version: 2
limits: {tools: 0, request_bytes: 1MB}
auth:
  issuers: [{url: http://login.example.com}]
  grants:
    - {if: args.id == 1, scopes: [two words]}
    - {scopes: a:read}
read:
  url: https://mcp.example.com/mcp
  listen: 8080
  admin: ${ADMIN}
  access_log: "no"
  rate_limit: {per_second: 0, burst: 1.5}
write:
  url: https://mcp.example.com/mcp
  redis: {env: "redis://:hunter2@cache"}
  secret: {env: A, file: b}
  lease: 30
  audit: {store: {}}
