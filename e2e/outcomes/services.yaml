# A Go template over a backend. On each, shop_record asks how to behave, and then logs one effect.
services:
  desk: {description: Holds a call., type: http, url: "{{.Desk}}", credentials: {anyone: {none: true}}}
  shop:
    description: A log of effects.
    type: {{.Type}}
{{- if .IsSQL}}
    credentials: {writer: {dsn: {env: SHOP}}}
{{- else}}
    url: {env: SHOP}
    credentials: {writer: {none: true}}
{{- end}}
    write:
      record:
        does: Log one effect.
        use_when: Asked to.
        credential: writer
        timeout: 60s
        args:
          item: {type: string, description: What tells this call from others.}
{{- if .IsSQL}}
        steps:
          - {id: look, sql: SELECT how FROM behaviour}
          - id: {{if .OnMySQL}}insert{{else}}change{{end}}
            when: steps.look.row.how != "skip"
            sql: INSERT INTO effects SELECT :item, CASE how WHEN 'refuse' THEN NULL WHEN 'garble' THEN '<html>' ELSE '1' END FROM behaviour
{{- if .OnMySQL}}
          - {id: change, when: steps.look.row.how != "skip", sql: "SELECT reply FROM effects WHERE item = :item"}
{{- else}} RETURNING reply
{{- end}}
          # The transaction stays open while this waits.
          - {when: steps.look.row.how == "hold", service: desk, credential: anyone, http: {path: /hold, query: {item: "${args.item}"}}}
        errors: [{sqlstate: "23502", message: The backend refused.}]
        returns: {at: "{'reply': int(steps.change.row.reply)}"}
{{- else if eq .Type "http"}}
        steps:
          - {id: look, http: {path: /how}}
          - {id: change, when: steps.look.body.how != "skip", http: {method: POST, path: /record, json: {item: "${args.item}"}}}
        errors: [{status: 409, message: The backend refused.}]
        returns: {at: "{'reply': int(steps.change.body.reply)}"}
{{- else}}
        steps:
          - {id: look, mcp: {tool: how}}
          - {id: change, when: steps.look.body.how != "skip", mcp: {tool: record, args: {item: "${args.item}"}}}
        errors: [{if: steps.last.is_error && steps.last.text == "refused", message: The backend refused., effect: none}]
        returns: {at: "{'reply': int(steps.change.body.reply)}"}
{{- end}}
