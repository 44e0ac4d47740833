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
