services:
  api:
    type: http
    url: https://api.example.com
    credentials: {open: {none: true}}
    defaults: {write: {does: Test., credential: open, args: {n: {type: integer}}, http: &post {method: POST, path: /a}}}
    write:
      own: {allow: [{if: args.n > 0, else: No., code: over_budget}]}
      silent: {allow: [{if: args.n > 0, code: not_found}]}
      hopeless: {allow: [{if: args.n > 0, else: Wait., code: busy}]}
      waits: {preview: {http: &get {path: /a}}, allow: [{if: preview.free, else: Wait., code: busy}]}
      hopeless_check: {steps: [{http: *get}, {fail_if: args.n > 0, message: Wait., code: stale}, {http: *post}]}
      checks: {steps: [{http: *get}, {when: steps.last.body.busy, fail_if: args.n > 0, message: Wait., code: busy}, {http: *post}]}
      task:
        preview: {http: *get}
        steps:
          - {fail_if: preview.busy, message: Wait., code: busy}
          - {id: first, http: *post}
          - {fail_if: preview.busy || steps.last.body.busy, message: Wait., code: busy}
          - {id: look, http: *get}
          - {fail_if: steps.first.body.busy, message: Wait., code: busy}
          - {fail_if: steps.look.body.busy, message: Wait., code: busy}
          - {fail_if: steps.first.body.gone, message: Pick another., code: not_found}
          - {http: *post}
