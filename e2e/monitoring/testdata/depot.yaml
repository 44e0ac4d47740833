services:
  depot:
    description: A depot.
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    defaults:
      read: {does: Read it., use_when: Asked to., credential: open, scope: depot}
      write: {does: Change it., use_when: Asked to., credential: open, scope: depot}
    read:
      stock: {http: {path: /stock}}
      broken: {http: {path: /broken}}
      closed:
        args: {n: {type: integer, description: How many.}}
        allow: [{if: args.n < 10, else: Too many.}]
        http: {path: /stock}
    write:
      ship:
        args: {n: {type: integer, description: How many.}}
        allow: [{if: args.n < 10, else: Too many.}]
        budget: [{calls: 1, per: 1h}]
        http: {method: POST, path: /shipments}
      scrap:
        approval: {by: '"finance" in approver.groups'}
        http: {method: POST, path: /shipments}
      lose:
        timeout: 2s
        http: {method: POST, path: /lost}
      reship:
        steps:
          - {id: label, http: {method: POST, path: /labels}}
          - {id: pickup, http: {method: POST, path: /refused}}
