write:
  wait: 50ms
  lease: 200ms
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
  notify: {url: API_URL/hook}
services:
  vault:
    type: http
    url: API_URL
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Test.
        credential: open
        timeout: 1m
        args: {n: {type: integer, default: 1}}
        http: &post {method: POST, path: /changes}
    write:
      order:
        preview: {http: &get {path: /stock}}
        allow:
          - {if: preview.left >= args.n, else: Out of stock. Pick another., code: not_found}
          - {if: "!preview.packing", else: It is being packed., code: busy}
        approval: {when: args.n > 1, by: &finance '"finance" in approver.groups'}
      reserve:
        steps:
          - {http: *get}
          - {fail_if: steps.last.body.left < args.n, message: Out of stock. Pick another., code: invalid_arguments}
          - {http: *post}
      ship:
        steps:
          - {http: *post}
          - {http: *get}
          - {fail_if: steps.last.body.packing, message: It is being packed., code: busy}
          - {http: *post}
      bare: {returns: {sensitive: [Password, admin]}}
      listed: {returns: {fields: [id, login, link], sensitive: [login]}}
      mapped: {returns: &mapped {fields: {id: item.id, word: item.login.password}, sensitive: [word]}}
      misspelled: {returns: {sensitive: [pasword]}}
      refused:
        errors: [{status: 409, message: "It is ${steps.last.body.login.password} already."}]
        returns: *mapped
      task:
        steps:
          - {id: made, http: *post}
          - {id: look, http: *get}
          - {fail_if: steps.look.body.packing, message: "${steps.made.body.login.password} is not ready.", code: busy}
          - {http: *post}
        returns: {fields: {word: steps.made.body.login.password}, sensitive: [word]}
      pay:
        preview: {http: *get, fields: {left: "item.left < 0 ? int(timestamp(item.account)) : item.left", iban: item.account}, sensitive: [iban]}
        allow: [{if: preview.left > 0, else: "${preview.iban} is empty."}]
        approval: {by: *finance, summary: "Pay ${preview.iban}, or ${preview.iban.substring(0, 6)}."}
        returns: {fields: {to: preview.iban, word: item.login.password}, sensitive: [word]}
