write:
  approvals: {url: "http://localhost/approvals", client: {id: pages}}
services:
  shop:
    type: sqlite
    credentials: {db: {dsn: shop.db}}
    write:
      credit:
        does: Test.
        credential: db
        timeout: 1m
        duplicates: false
        args: {cents: {type: number}}
        preview: {sql: "SELECT 'open' AS state"}
        budget: [{sum: args.cents, max: 1000, per: 24h}]
        approval:
          when: args.cents >= 100
          by: '"finance" in approver.groups'
          summary: Credit ${args.cents} cents.
        sql: INSERT INTO credits VALUES (:cents)
