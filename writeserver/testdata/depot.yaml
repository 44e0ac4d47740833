auth: {proof_key: {file: proof_key}}
read: {url: "http://localhost/read/mcp"}
write:
  wait: 1m
  previous_secrets: [{file: previous}]
  notify: API_URL/hook
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
services:
  depot:
    type: http
    url: API_URL
    credentials:
      open: {none: true}
      exchanged: {token_exchange: {token_url: API_URL/token, id: depot, secret: {file: proof_key}}}
    defaults:
      read: {does: Test., credential: open, http: {path: /stock}}
      write:
        does: Test.
        credential: open
        timeout: 1m
        duplicates: false
        args:
          n: {type: integer, default: 0}
          note: {type: string, optional: true, sensitive: true}
          card: {type: object, properties: {holder: {type: string}}, optional: true, sensitive: true}
        http: {method: POST, path: /changes}
    read:
      stock:
        allow: [{if: '"staff" in caller.groups', else: Staff only.}]
        rate_limit: {calls: 2, per: 1h}
      knock: {proves: {name: presence}}
    resources:
      stock: {description: Test., tool: stock}
    write:
      ship:
        locks: [stock]
        preview: {http: {path: /stock}}
        allow: [{if: preview.left > 0, else: None is left.}]
      purge:
        preview: {http: {path: /stock}, kind: list, at: steps.last.body.lots, fields: [id]}
        allow: [{if: preview.total <= 2, else: "${preview.total} lots are too many."}]
        confirm: true
        max_bytes: 600
      spend:
        timeout: 2s
        budget: [{calls: 2, per: 1h}, {calls: 3, per: 24h}]
      guess:
        rate_limit: {calls: 1, per: 1h}
      refuse:
        allow: [{if: args.n > 0, else: "Not ${args.note} or ${args.card}."}]
      enter:
        requires: presence
      ask:
        approval:
          by: '"finance" in approver.groups'
          summary: Send ${args.n} with ${args.note}.
      ask_two:
        approval: {by: '"finance" in approver.groups', count: 2}
      ask_for_stock:
        preview: {http: {path: /stock}}
        approval: {by: '"finance" in approver.groups'}
      ask_own_team:
        approval: {by: "caller.groups.exists(team, team in approver.groups)"}
      ask_three:
        approval: {by: '"finance" in approver.groups', count: 3}
      ask_once:
        duplicates: {window: 1ms}
        approval: &finance {by: '"finance" in approver.groups'}
      ask_within_limits:
        approval: *finance
        budget: [{calls: 1, per: 1h}]
        rate_limit: {calls: 2, per: 1h}
      ask_to_ship:
        approval: *finance
        locks: [stock]
      ask_confirmed:
        approval: *finance
        confirm: true
      ask_as_caller:
        approval: *finance
        credential: exchanged
      ask_for_tenant:
        approval: {by: '"finance-" + caller.claims.tenant in approver.groups'}
