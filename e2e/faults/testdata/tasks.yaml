# Each effect and each undo logs its own name. For a database or the MCP server, that is `account`.
services:
  depot:
    description: An API that logs what it gets.
    type: http
    url: {env: depot_url}
    credentials:
      writer: {none: true}
      theirs: {token_exchange: {token_url: {env: token_url}, id: postern, secret: {env: token_secret}}}
    defaults:
      write:
        does: Log several effects.
        use_when: Asked to.
        credential: writer
        timeout: 10s
        args: {item: {type: string, description: What tells this call from others.}}
        locks: ["item:${args.item}"]
    write:
      # A receipt settles the row and a look-up the hold. Only an operator settles the shipment.
      book:
        steps:
          - &undoable_row
            id: row
            service: postgres
            credential: writer
            bind: {id: operation.id}
            sql: &row INSERT INTO effects VALUES (:id, :item, 'row', false, 0, extract(epoch FROM clock_timestamp()) * 1000000)
            undo:
              bind: {id: operation.id}
              sql: INSERT INTO effects VALUES (:id, :item, 'undo_row', false, 0, extract(epoch FROM clock_timestamp()) * 1000000)
          - id: hold
            http: {method: POST, path: "/${args.item}/hold"}
            settle: {http: {path: "/${args.item}/hold"}, succeeded_if: steps.last.status == 204}
            undo:
              http: {method: POST, path: "/${args.item}/undo_hold"}
              settle: {http: {path: "/${args.item}/undo_hold"}, succeeded_if: steps.last.status == 204}
          - id: ship
            http: {method: POST, path: "/${args.item}/ship", query: {ticket: "${steps.hold.body.ticket}"}}
            undo: {http: {method: POST, path: "/${args.item}/undo_ship"}}
      # Nothing here can be undone.
      pay:
        steps:
          - {id: row, service: postgres, credential: writer, bind: {id: operation.id}, sql: *row}
          - &ship {id: ship, http: {method: POST, path: "/${args.item}/ship", query: {ticket: "${args.item}"}}}
      mix:
        steps:
          - id: row
            service: mysql
            credential: writer
            bind: {id: operation.id}
            sql: INSERT INTO effects VALUES (:id, :item, 'row', false, 0, UNIX_TIMESTAMP(SYSDATE(6)) * 1000000)
            undo:
              bind: {id: operation.id}
              sql: INSERT INTO effects VALUES (:id, :item, 'undo_row', false, 0, UNIX_TIMESTAMP(SYSDATE(6)) * 1000000)
          - id: note
            service: mcp
            credential: writer
            mcp: {tool: record, args: {operation: "${operation.id}", item: "${args.item}", account: note, millis: 0, refuse: false}}
            undo:
              mcp: {tool: record, args: {operation: "${operation.id}", item: "${args.item}", account: undo_note, millis: 0, refuse: false}}
          - *ship
      sign:
        steps:
          - *undoable_row
          - id: signature
            credential: theirs
            http: {method: POST, path: "/${args.item}/signature"}
            undo: {http: {method: POST, path: "/${args.item}/undo_signature"}}
          - *ship
