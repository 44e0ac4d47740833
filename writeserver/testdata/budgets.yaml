write: {key_ttl: 1m}
services:
  shop: &shop
    type: sqlite
    credentials: {db: {dsn: shop.db}}
    defaults:
      write:
        does: Test.
        credential: db
        timeout: 1m
        duplicates: false
        args:
          text: {type: string, optional: true}
          number: {type: number, optional: true}
          cents: {type: integer, default: 1}
        sql: INSERT INTO refunds (cents) VALUES (:cents)
    write:
      refund: {budget: [{name: goodwill, sum: args.cents, max: 100, per: 24h, by: args.text}]}
      gift: {budget: [{calls: 1, per: 24h, by: args.text}, {calls: 1, per: 24h, by: "[args.number, 'x']"}]}
      tip: {budget: [{calls: 1, per: 24h}]}
  club:
    <<: *shop
    write:
      credit: {budget: [{name: goodwill, sum: args.cents * 10, max: 100, per: 24h, by: args.number}]}
