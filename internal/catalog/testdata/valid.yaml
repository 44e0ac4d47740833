version: 1
x-id: &id {type: string, description: An id.}
x-tool: &tool {does: Merged., timeout: 3s}
include: [parts/*.yaml, parts/stock.yaml, valid.yaml]
auth:
  issuers: [{url: https://login.example.com}]
  grants:
    - {if: '"finance" in caller.groups', scopes: [billing:read]}
read:
  url: https://mcp.example.com/read/mcp
  # listen: {env: POSTERN_TEST_UNSET}
write:
  url: https://mcp.example.com/write/mcp
  rate_limit: {per_second: 2.5}
  redis: {env: POSTERN_TEST_UNSET}
  secret: {file: keys/absent}
  audit: {store: "sqlite:audit.db", signing_key: {file: keys/absent}}
services:
  billing:
    type: postgres
    credentials:
      reader: {dsn: {env: POSTERN_TEST_READER}}
      clerk: {dsn: {env: POSTERN_TEST_CLERK}}
    defaults:
      read: {credential: reader, max_bytes: 4KiB, bind: {who: caller.subject, org: caller.claims.org}}
      write: {credential: clerk}
    read:
      find:
        <<: *tool
        does: |
          Find invoices.
        use_when: Money is owed.
        not_for: Paying.
        args: {id: *id}
        bind: {who: caller.email}
        sql: SELECT total::text, ':no' FROM t WHERE id = :id AND who = :who AND org = :org -- :nor
        returns: {limit: {max: 5}}
    write:
      pay:
        <<: *tool
        args: {id: *id}
        steps:
          - {id: stock, service: stock, credential: file, sql: SELECT 1 AS n}
          - {sql: SELECT 1 FROM t FOR UPDATE}
          - {fail_if: steps.stock.row.n == 0, message: None left.}
          - {sql: UPDATE t SET paid = true WHERE id = :id}
