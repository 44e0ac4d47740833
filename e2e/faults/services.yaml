# A Go template over Options and an Edition. Each backend is a service with the one tool `record`.
{{- /* Each of these logs one effect, and is given the name of its step. */}}
{{- define "postgres"}}bind: {id: operation.id}, sql: "INSERT INTO effects
              SELECT :id, '{{.}}', :item, :account, :refuse, extract(epoch FROM now()) * 1000000, extract(epoch FROM clock_timestamp()) * 1000000
              FROM pg_sleep(:millis / 1000.0)"
{{- end}}
{{- define "mysql"}}bind: {id: operation.id}, sql: "INSERT INTO effects
              VALUES (:id, '{{.}}', :item, :account, :refuse, UNIX_TIMESTAMP(NOW(6)) * 1000000 + SLEEP(:millis / 1000), UNIX_TIMESTAMP(SYSDATE(6)) * 1000000)"
{{- end}}
{{- /* Its clock rounds down to the millisecond. It cannot sleep, and has one writer at a time. */}}
{{- define "sqlite"}}bind: {id: operation.id}, sql: "INSERT INTO effects SELECT :id, '{{.}}', :item, :account, :refuse, micros, micros
              FROM (SELECT CAST(round(unixepoch('subsec') * 1000) AS integer) * 1000 + 999 AS micros, :millis)"
{{- end}}
{{- define "change"}}operation: "${operation.id}", step: "{{.}}", account: "${args.account}", millis: "${args.millis}", refuse: "${args.refuse}"{{end}}
{{- define "mcp"}}mcp: {tool: record, args: { {{template "change" .}}, item: "${args.item}"}}{{end}}
{{- define "post"}}http: {method: POST, path: /effects, json: { {{template "change" .}}, item: "${args.item}"}}{{end}}
{{- define "find"}}settle: {http: {path: "/effects/${operation.id}", query: {step: "{{.}}"}}, succeeded_if: steps.last.status == 204}{{end}}
{{- define "row"}}id: row, service: postgres, credential: writer, {{template "postgres" "row"}}{{end}}
services:
{{- range .Backends}}
  {{- /* An edit of its behaviour would end the resends by which `keyed` settles. */}}
  {{- $behaviour := $.Edition}}{{if eq . "keyed"}}{{$behaviour = 0}}{{end}}
  {{.}}:
    description: A log of effects.
  {{- if .IsSQL}}
    type: {{.}}
    receipts: postern_receipts
    credentials: {writer: {dsn: {env: {{.}}_url}}}
  {{- else}}
    type: {{if eq . "mcp"}}mcp{{else}}http{{end}}
    url: {env: {{.}}_url}
    credentials:
      writer: {none: true}
  {{- end}}
  {{- if eq . "sign"}}
      theirs: {token_exchange: {token_url: {env: token_url}, id: postern, secret: {env: token_secret}}}
  {{- else if eq . "keyed"}}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
  {{- end}}
    write:
      record:
        does: Log an effect, in the words of edition {{$.Edition}}.
        use_when: Asked to.
        credential: writer
        timeout: {{$.Timeout}}
        args:
          item: {type: string, description: What tells this call from others.}
          account: {type: string, description: What it locks.}
          millis: {type: integer, description: How long an effect takes., default: {{if eq $behaviour 2}}1{{else}}0{{end}}{{if eq $behaviour 3}}, maximum: 8{{end}}}
          refuse: {type: boolean, description: Whether the backend refuses it.}
  {{- if $.Pages}}
          customer: {type: string, description: Whom it is for., default: nobody}
          gated: {type: boolean, description: Whether it needs an approval., default: false}
        about: {customer: args.customer}
        approval: {when: args.gated, by: '"finance" in approver.groups', summary: "Log ${args.item}, in edition {{$.Edition}}."}
  {{- end}}
  {{- if eq $behaviour 3}}
        locks: ["account:${args.account}", "client:${caller.claims.client_id}:${args.item}"]
        duplicates: {window: 48h, args: [item]}
  {{- else}}
        locks: ["account:${args.account}"]
        duplicates: {window: 24h}
  {{- end}}
  {{- if eq . "postgres"}}
        <<: { {{template "postgres" ""}} }
  {{- else if eq . "mysql"}}
        <<: { {{template "mysql" ""}} }
  {{- else if eq . "sqlite"}}
        <<: { {{template "sqlite" ""}} }
  {{- else if eq . "keyed"}}
        {{template "post" ""}}
  {{- else if eq . "http"}}
        {{template "post" ""}}
        {{template "find" ""}}
  {{- else if eq . "mcp"}}
        {{template "mcp" ""}}
        errors:
          - {if: 'steps.last.is_error && steps.last.text == "refused"', code: rejected, message: It was refused., effect: none}
        settle:
          mcp: {tool: find, args: {operation: "${operation.id}"}}
          succeeded_if: steps.last.body.found == true
  {{- else if eq . "book"}}
        steps:
          - { {{template "row"}}, undo: { {{template "postgres" "undo row"}} } }
          - {id: hold, {{template "post" "hold"}}, {{template "find" "hold"}}, undo: { {{template "post" "undo hold"}}, {{template "find" "undo hold"}} } }
          # It has its item from the reply before.
          - id: ship
            http: {method: POST, path: /effects, json: { {{template "change" "ship"}}, item: "${steps.hold.body.item}"}}
            undo: { {{template "post" "undo ship"}} }
  {{- else if eq . "pay"}}
        steps:
          - { {{template "row"}} }
          - {id: ship, {{template "post" "ship"}} }
  {{- else if eq . "mix"}}
        steps:
          - {id: row, service: mysql, credential: writer, {{template "mysql" "row"}}, undo: { {{template "mysql" "undo row"}} } }
          - {id: note, service: mcp, credential: writer, {{template "mcp" "note"}}, undo: { {{template "mcp" "undo note"}} } }
          - {id: ship, {{template "post" "ship"}}, undo: { {{template "post" "undo ship"}} } }
  {{- else if eq . "sign"}}
        steps:
          - { {{template "row"}}, undo: { {{template "postgres" "undo row"}} } }
          - {id: signature, credential: theirs, {{template "post" "signature"}}, undo: { {{template "post" "undo signature"}} } }
          - {id: ship, {{template "post" "ship"}} }
  {{- end}}
{{- end}}
