# Each tool's `n` is the size of what it reads. The case fills in the $NAMES.
x-defaults: &defaults
  read: {does: Read it., scope: "billing:read", credential: reader, max_bytes: 1MiB, args: {n: {type: integer}}}
x-list: &list {kind: list, limit: {default: 200}}
x-rows: &rows
  sql: SELECT id, customer_id, customer, status, total_cents, issued_at FROM invoices WHERE id <= :n ORDER BY id
  returns: *list
x-upstream: &upstream
  list: {mcp: {tool: look, args: {at: "/invoices/${args.n}"}}, returns: *list}
  auto: {mcp: {tool: look, args: {at: "/invoices/${args.n}"}}, returns: {kind: auto}}
  image: {mcp: {tool: look, args: {at: "/image/${args.n}"}}, returns: {kind: auto}}
services:
  postgres:
    type: postgres
    credentials: {reader: {dsn: {env: READER_DSN}}}
    defaults: *defaults
    read:
      list: *rows
      page: {<<: *rows, returns: {limit: {default: 10}, sums: [total_cents]}}
      fields: {<<: *rows, returns: {<<: *list, fields: {id: item.id, euros: item.total_cents / 100.0, late: item.status == "overdue"}}}
      ids:
        args: {ids: {type: array, items: {type: integer, minimum: 1}, uniqueItems: true}}
        sql: SELECT count(*) AS found FROM invoices WHERE id = ANY(:ids)
  mysql: {type: mysql, credentials: {reader: {dsn: "$MYSQL"}}, defaults: *defaults, read: {list: *rows}}
  sqlite: {type: sqlite, credentials: {reader: {dsn: "$SQLITE"}}, defaults: *defaults, read: {list: *rows}}
  http:
    type: http
    url: $API
    credentials: {reader: {bearer: {env: API_TOKEN}}}
    defaults: *defaults
    read:
      list: {http: {path: "/invoices/${args.n}"}, returns: *list}
      one: {http: {path: "/invoices/${args.n}"}}
      text: {http: {path: "/document/${args.n}"}, returns: {kind: text, limit: {default: 2000}}}
      raw: {http: {path: "/image/${args.n}"}, returns: {kind: raw}}
      image: {http: {path: "/image/${args.n}"}, returns: {kind: auto}}
      objects:
        args:
          invoices:
            type: array
            items: {type: object, required: [id], properties: {id: {type: integer}, customer: {type: string, maxLength: 80}, issued_at: {type: string, format: date-time}}}
        http: {method: POST, path: /length, json: "${args.invoices}", safe: true}
  mcp: {type: mcp, url: $UPSTREAM_2025, credentials: {reader: {bearer: {env: API_TOKEN}}}, defaults: *defaults, read: *upstream}
  mcp2026: {type: mcp, url: $UPSTREAM_2026, credentials: {reader: {bearer: {env: API_TOKEN}}}, defaults: *defaults, read: *upstream}
  child:
    type: mcp
    command: ["$POSTERN", stdio, -c, "$FILES/child.yaml"]
    credentials: {reader: {env: {XDG_STATE_HOME: "$FILES"}}}
    defaults: *defaults
    read:
      auto: {mcp: {tool: api_get, args: {n: "${args.n}"}}, returns: {kind: auto}}
  files:
    type: files
    credentials: {reader: {root: "$FILES"}}
    defaults: *defaults
    read:
      text: {file: "document/${args.n}", returns: {kind: text, limit: {default: 2000}}}
      document: {file: "document/${args.n}", returns: {kind: document}}
    resources:
      document: {description: A document., tool: document, uri: "files://{n}"}
    prompts:
      explain: {description: Explain it., scope: "billing:read", args: {n: {}}, attach: ["files://${args.n}"], text: Explain this.}
