services:
  office:
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    defaults:
      write: &defaults
        does: Test.
        credential: open
        timeout: 1m
        args:
          id: {type: string, optional: true}
          note: {type: string, optional: true, sensitive: true}
          ids: {type: array, items: {type: number}, optional: true}
        http: {method: POST, path: /changes, json: {id: "${args.id}", note: "${args.note}", op: "${operation.id}"}}
    write:
      plain: {}
      locked: {locks: ["thing:${args.id}"]}
      locked_briefly: {locks: ["thing:${args.id}"], timeout: 1s}
      locked_many: {locks: ["thing:${args.ids}"]}
      by_id: {duplicates: {args: [id]}}
      by_anyone: {duplicates: {args: [id], by: all}}
      brief: {duplicates: {window: 300ms}}
      unsuspecting: {duplicates: false}
      only_if:
        steps:
          - {when: args.id == "wanted", http: {method: POST, path: /changes, json: {id: "${args.id}"}}}
      looked_up:
        settle:
          http: {path: "/changes/${operation.id}", query: {note: "${args.note}"}}
          succeeded_if: steps.last.status == 204
  keyed:
    type: http
    url: API_URL
    idempotency: {header: Idempotency-Key, kept_for: 1h}
    credentials: {open: {none: true}}
    defaults: {write: *defaults}
    write:
      change: {timeout: 1s}
      from_steps:
        timeout: 1s
        steps:
          - {id: now, http: {path: /clock}}
          - http: {method: POST, path: /changes, json: {id: "${args.id}", at: "${steps.now.status}"}}
  forgetful:
    type: http
    url: API_URL
    idempotency: {header: Idempotency-Key, kept_for: 1s}
    credentials: {open: {none: true}}
    defaults: {write: *defaults}
    write:
      change: {timeout: 1s}
