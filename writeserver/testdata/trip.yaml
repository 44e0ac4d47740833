write:
  wait: 20s
  lease: 400ms
services:
  db:
    type: sqlite
    receipts: postern_receipts
    credentials: {clerk: {dsn: trip.db}}
  trip:
    type: http
    url: API_URL
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Test.
        credential: open
        timeout: 1s
        args: {who: {type: string, default: ann}, car: {type: boolean, default: true}}
    write:
      book:
        locks: ["traveller:${args.who}"]
        budget: [{calls: 3, per: 1h}]
        steps:
          - id: row
            service: db
            credential: clerk
            sql: INSERT INTO trips (who) VALUES (:who) RETURNING id, x'00ff' AS tag
            undo: {bind: {id: steps.last.row.id, tag: steps.row.row.tag}, sql: "DELETE FROM trips WHERE id = :id AND :tag = x'00ff'"}
          - &hotel
            id: hotel
            http: {method: POST, path: /hotel, json: {who: "${args.who}"}}
            undo: {http: {method: DELETE, path: "/hotel/${steps.hotel.body.id}"}}
          - id: car
            when: args.car
            http: {method: POST, path: /car}
            undo: {http: {method: DELETE, path: /car}}
          - id: flight
            http: {method: POST, path: /flight, json: {trip: "${steps.row.row.id}"}}
            undo: {http: {method: DELETE, path: /flight}}
        returns: {fields: {hotel: steps.hotel.body.id, flight: steps.last.body.id}}
      pay_then_fly:
        locks: ["traveller:${args.who}"]
        allow: [{if: '!("banned" in caller.groups)', else: You are banned.}]
        steps:
          - {id: pay, http: {method: POST, path: /pay}}
          - *hotel
          - id: flight
            http: {method: POST, path: /flight, json: {payment: "${steps.pay.body.id}"}}
            settle: {http: {path: "/flights/${steps.pay.body.id}"}, succeeded_if: steps.last.status == 200}
      maybe:
        steps:
          - {when: args.who != "nobody", http: {method: POST, path: /pay}}
          - {when: args.car, http: {method: POST, path: /car}}
      checked:
        steps:
          - *hotel
          - {fail_if: steps.last.body.id != "", message: That hotel will not do.}
          - http: {method: POST, path: /flight}
      prove_twins:
        steps:
          - {id: who, service: db, credential: clerk, sql: SELECT 1 AS id UNION SELECT 2}
          - {http: {method: POST, path: /pay}}
          - {http: {method: POST, path: /car}}
        proves: {name: identity, values: {id: steps.who.row.id}}
      prove_nobody:
        steps:
          - {id: who, service: db, credential: clerk, sql: UPDATE trips SET who = 'x' WHERE id = 99, rows: {min: 0, max: 1}}
          - &unwanted {when: "!args.car", http: {method: POST, path: /car}}
        proves: {name: identity, values: {id: args.who}}
      say:
        steps: [{http: {method: POST, path: /text}}, *unwanted]
        returns: {kind: text}
      one_page:
        steps: [{id: one, http: {method: POST, path: /page}}, {http: {method: POST, path: /car}}]
        returns: {kind: list, at: steps.one.body.items}
      behind_a_login:
        steps: [{http: {method: POST, path: /login}}, {http: {method: POST, path: /text}}]
        returns: {kind: text}
      then_look:
        steps: [*hotel, *unwanted, {http: {path: /view}}]
      look_first:
        steps: [{http: {path: /refusal}}, {http: {method: POST, path: /pay}}]
        returns: {fields: {ok: steps.last.body.ok}}
      stay:
        http: {method: POST, path: /hotel}
        undo: {http: {method: DELETE, path: "/hotel/${steps.last.body.id}"}}
  keyed:
    type: http
    url: API_URL
    idempotency: {header: Idempotency-Key, kept_for: 1h}
    credentials: {open: {none: true}}
    write:
      book:
        does: Test.
        credential: open
        timeout: 1s
        steps:
          - {id: pay, http: {method: POST, path: /pay}}
          - {id: hotel, http: {method: POST, path: /hotel, json: {payment: "${steps.pay.body.id}"}}}
          - {id: flight, http: {method: POST, path: /flight, json: {hotel: "${steps.last.body.id}"}}}
