# Each tool takes the call's number, and a list of invoices. The case fills in the $NAMES.
x-args: &args
  call: {type: integer}
  invoices: {type: array, items: {type: object, properties: {id: {type: integer}, customer: {type: string}}}}
x-defaults: &defaults
  write: {does: Write it., scope: "billing:record_payment", credential: writer, max_bytes: 1MiB, args: *args}
x-insert: &insert
  store: {sql: "INSERT INTO batches (number, invoices) VALUES (:call, :invoices)"}
x-post: &post {method: POST, path: /length, json: "${args.invoices}"}
x-preview: &preview {http: {path: "/invoices/${size(args.invoices)}"}, kind: list}
services:
  postgres: {type: postgres, credentials: {writer: {dsn: "$POSTGRES"}}, defaults: *defaults, write: *insert}
  mysql: {type: mysql, credentials: {writer: {dsn: "$MYSQL"}}, defaults: *defaults, write: *insert}
  sqlite: {type: sqlite, credentials: {writer: {dsn: "$SQLITE"}}, defaults: *defaults, write: *insert}
  mcp:
    type: mcp
    url: $UPSTREAM
    credentials: {writer: {bearer: {env: API_TOKEN}}}
    defaults: *defaults
    write:
      store: {mcp: {tool: change, args: {invoices: "${args.invoices}"}}, returns: {kind: text}}
  http:
    type: http
    url: $API
    credentials: {writer: {bearer: {env: API_TOKEN}}}
    defaults: *defaults
    write:
      store: {http: *post}
      echo: {http: {method: POST, path: /echo, json: "${args.invoices}"}, returns: {kind: list, limit: {default: 200}}}
      sensitive:
        args:
          <<: *args
          invoices: {type: array, sensitive: true, items: {type: object}}
        http: {method: POST, path: /echo, json: "${args.invoices}"}
        returns: {kind: list, limit: {default: 200}}
      locked: {http: *post, locks: ["${args.call}:${args.invoices.filter(i, i.id % 4 == 0).map(i, i.id)}"]}
      previewed: {http: *post, preview: *preview}
      forbidden: {http: *post, allow: [{if: "args.invoices.all(i, i.id > 1)", else: No.}]}
      confirmed: {http: *post, preview: *preview, confirm: true}
      approved: {http: *post, preview: *preview, approval: {self: true, summary: Store them.}}
      task:
        steps:
          - {id: first, http: *post, undo: {http: *post}}
          - {id: second, http: *post, undo: {http: *post}}
          - {id: third, http: *post}
