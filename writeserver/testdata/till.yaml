auth: {proof_key: {file: proof_key}}
write:
  wait: 50ms
  lease: 200ms
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
services:
  till:
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Test.
        use_when: Asked.
        credential: open
        timeout: 1m
        args:
          thing: {type: string, default: x, description: A thing.}
          cents: {type: integer, default: 100}
        errors: [{status: 402, message: Too dear.}]
        http: {method: POST, path: /changes, json: {thing: "${args.thing}", cents: "${args.cents}"}}
    write:
      pay: {duplicates: {window: 10m}} # pay
      for_team: {http: {method: POST, path: /changes, json: {groups: "${caller.groups}", token: "${caller.claims}"}}}
      for_tenant: {http: {method: POST, path: /changes, json: {tenant: "${caller.claims.tenant}"}}}
      identify: {proves: {name: customer, values: {id: args.thing, level: args.cents}}, duplicates: false}
      for_customer: {requires: customer, http: {method: POST, path: /changes, json: {customer: "${proof.id}"}}}
      tip: {duplicates: false}
      refund:
        args: {thing: {type: string, format: uuid}}
        locks: ["payment:${args.thing}"]
        preview: {http: {path: /preview}}
        http: {method: POST, path: /changes}
      set: {locks: ["address:${args.thing}"]}
      spend: {budget: [{sum: args.cents*2, max: 400, per: 1h}], duplicates: false}
      ask: {approval: {by: '"finance" in approver.groups', summary: Pay.}, http: {method: POST, path: /changes, json: {groups: "${caller.groups}"}}}
      confirm: {confirm: true}
  keyed:
    type: http
    url: API_URL
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials: {open: {none: true}}
    write:
      pay: {does: Test., use_when: Asked., credential: open, timeout: 1s, http: {method: POST, path: /changes}}
