services:
  billing:
    type: http
    url: {env: API_URL}
    credentials: {open: {none: true}}
    write:
      refund:
        does: Refund a payment.
        credential: open
        args:
          payment: {type: integer, description: The payment's number.}
        locks: ["payment:${args.payment}"]
        preview: {http: {path: "/payments/${args.payment}"}}
        budget: [{sum: preview.cents, max: 1000000000, per: 24h}]
        approval: {by: '"finance" in approver.groups', summary: "Refund ${preview.cents} cents."}
        http: {method: POST, path: /refunds, json: {payment: "${args.payment}"}}
