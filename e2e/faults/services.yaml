# A Go template over Options. Each backend is a service with the one tool `record`.
services:
{{- range .Backends}}
  {{.}}:
    description: A log of effects.
  {{- if .IsSQL}}
    type: {{.}}
    receipts: postern_receipts
    credentials: {writer: {dsn: {env: {{.}}_url}}}
  {{- else}}
    type: {{if eq . "mcp"}}mcp{{else}}http{{end}}
    url: {env: {{.}}_url}
    credentials: {writer: {none: true}}
  {{- end}}
  {{- if eq . "keyed"}}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
  {{- end}}
    write:
      record:
        does: Log one effect.
        use_when: Asked to.
        credential: writer
        timeout: {{$.Timeout}}
        args:
          item: {type: string, description: What tells this call from others.}
          account: {type: string, description: What it locks.}
          millis: {type: integer, description: How long the effect takes.}
          refuse: {type: boolean, description: Whether the backend refuses it.}
        locks: ["account:${args.account}"]
        duplicates: {window: 24h}
  {{- if .IsSQL}}
        bind: {id: operation.id}
  {{- end}}
  {{- if eq . "postgres"}}
        sql: |
          INSERT INTO effects
          SELECT :id, :item, :account, :refuse, extract(epoch FROM now()) * 1000000, extract(epoch FROM clock_timestamp()) * 1000000
          FROM pg_sleep(:millis / 1000.0)
  {{- else if eq . "mysql"}}
        sql: |
          INSERT INTO effects
          VALUES (:id, :item, :account, :refuse, UNIX_TIMESTAMP(NOW(6)) * 1000000 + SLEEP(:millis / 1000), UNIX_TIMESTAMP(SYSDATE(6)) * 1000000)
  {{- else if eq . "sqlite"}}
        # Its clock rounds down to the millisecond. It cannot sleep, and has one writer at a time.
        sql: |
          INSERT INTO effects
          SELECT :id, :item, :account, :refuse, micros, micros
          FROM (SELECT CAST(round(unixepoch('subsec') * 1000) AS integer) * 1000 + 999 AS micros, :millis)
  {{- else if eq . "mcp"}}
        mcp:
          tool: record
          args: {operation: "${operation.id}", item: "${args.item}", account: "${args.account}", millis: "${args.millis}", refuse: "${args.refuse}"}
        errors:
          - {if: 'steps.last.is_error && steps.last.text == "refused"', code: rejected, message: It was refused., effect: none}
        settle:
          mcp: {tool: find, args: {operation: "${operation.id}"}}
          succeeded_if: steps.last.body.found == true
  {{- else}}
        http:
          method: POST
          path: /{{.}}
          json: {operation: "${operation.id}", item: "${args.item}", account: "${args.account}", millis: "${args.millis}", refuse: "${args.refuse}"}
    {{- if eq . "http"}}
        settle:
          http: {path: "/effects/${operation.id}"}
          succeeded_if: steps.last.status == 204
    {{- end}}
  {{- end}}
{{- end}}
