services:
  shop:
    type: postgres
    credentials:
      reader: {dsn: {env: READER_DSN}}
      writer: {dsn: {env: WRITER_DSN}}
    defaults:
      write:
        credential: writer
        scope: shop:write
        timeout: 1m
        # Only the gates stand between a call and its repetition.
        duplicates: false
        requires: identity
        bind: {customer: proof.customer}
    read:
      verify:
        does: Check who the customer is.
        credential: reader
        timeout: 1m
        args: {email: {type: string}, postcode: {type: string, sensitive: true}}
        sql: SELECT id FROM customers WHERE email = :email AND postcode = :postcode
        returns: {kind: one}
        proves: {name: identity, values: {customer: steps.last.row.id}}
    write:
      refund:
        does: Refund a payment.
        args: {payment: {type: integer}, memo: {type: string, default: none}}
        locks: ["payment:${args.payment}"]
        preview:
          sql: SELECT cents FROM payments WHERE id = :payment AND customer = :customer AND pause(id)
        allow: [{if: preview.cents <= 500000, else: Only a manager can refund this much.}]
        approval:
          when: preview.cents > 10000
          by: '"finance" in approver.groups'
          summary: Refund ${preview.cents} cents of payment ${args.payment}.
        sql: INSERT INTO effects SELECT 'refund', customer, cents, :memo FROM payments WHERE id = :payment AND customer = :customer AND pause(id + 100)
      write_off:
        does: Write a payment off.
        args: {payment: {type: integer}, memo: {type: string}}
        approval:
          by: '"finance" in approver.groups'
          count: 2
          summary: Write off payment ${args.payment}.
        sql: INSERT INTO effects SELECT 'write_off', customer, cents, :memo FROM payments WHERE id = :payment AND customer = :customer
      correct:
        does: Correct a payment's amount.
        args: {payment: {type: integer}, cents: {type: integer}}
        locks: ["payment:${args.payment}"]
        sql: UPDATE payments SET cents = :cents WHERE id = :payment AND customer = :customer
      credit:
        does: Give the customer credit.
        args: {cents: {type: integer}}
        budget: [{sum: args.cents, max: 25000, per: 24h}]
        approval: {when: args.cents > 10000, by: '"finance" in approver.groups'}
        sql: INSERT INTO effects VALUES ('credit', :customer, :cents)
      voucher:
        does: Send the customer a voucher.
        args: {memo: {type: string}}
        budget: [{calls: 5, per: 1h}]
        sql: INSERT INTO effects VALUES ('voucher', :customer, 500, :memo)
      goodwill:
        does: Give the customer money for their trouble.
        args: {memo: {type: string}, cents: {type: integer}}
        about: {customer: proof.customer}
        budget: [{name: goodwill, sum: args.cents, max: 3500, per: 24h, by: proof.customer}]
        sql: INSERT INTO effects VALUES ('goodwill', :customer, :cents, :memo)
      coupon:
        does: Give the customer a coupon.
        args: {memo: {type: string}, euros: {type: integer}}
        about: {customer: proof.customer}
        budget: [{name: goodwill, sum: args.euros * 100, max: 3500, per: 24h, by: proof.customer}]
        sql: INSERT INTO effects VALUES ('coupon', :customer, :euros * 100, :memo)
      rush:
        does: Pay out at once.
        args: {memo: {type: string}}
        approval: {by: '"finance" in approver.groups', expires: 5s}
        sql: INSERT INTO effects VALUES ('rush', :customer, 500, :memo)
  courier:
    type: http
    url: {env: COURIER_URL}
    credentials: {open: {none: true}}
    write:
      send:
        does: Send a parcel.
        credential: open
        scope: shop:write
        timeout: 5s
        args: {address: {type: string}}
        http: {method: POST, path: /parcels, json: {address: "${args.address}"}}
  depot:
    type: http
    url: {env: DEPOT_URL}
    credentials: {open: {none: true}}
    write:
      move:
        does: Change a customer's address.
        credential: open
        scope: shop:write
        timeout: 1m
        args: {customer: {type: string}, to: {type: string}}
        about: {customer: args.customer}
        preview: {http: {method: GET, path: /address}}
        allow: [{if: args.to != "nowhere", else: We do not deliver there.}]
        approval: {when: args.to == "abroad", by: '"finance" in approver.groups', summary: "Move them ${args.to}."}
        http: {method: PUT, path: /moves, json: {to: "${args.to}"}}
      replace:
        does: Replace a broken item.
        credential: open
        scope: shop:write
        timeout: 2s
        args: {item: {type: string}}
        locks: ["item:${args.item}"]
        approval: {by: '"finance" in approver.groups', summary: "Replace ${args.item}."}
        steps:
          - {id: tell_customer, http: {method: POST, path: /mail}}
          - {id: reserve_stock, http: {method: POST, path: /reservation}, undo: {http: {method: DELETE, path: /reservation}}}
          - {id: book_pickup, http: {method: POST, path: /pickup}}
