services:
  billing:
    type: http
    url: {env: API_URL}
    credentials: {open: {none: true}}
    defaults:
      write: {credential: open, scope: "billing:write"}
    write:
      refund:
        does: Refund a payment.
        args:
          payment: {type: integer, description: The payment's number.}
        about: {customer: args.payment % 5}
        preview: {http: {path: "/payments/${args.payment}"}}
        approval: {by: '"finance" in approver.groups', summary: "Refund ${preview.cents} cents."}
        http: {method: POST, path: /refunds, json: {payment: "${args.payment}"}}
      pay_out:
        does: Pay out, through an API that gives no sure answer.
        timeout: 3s
        args:
          payment: {type: integer, description: The payment's number.}
        http: {method: POST, path: /payouts, json: {payment: "${args.payment}"}}
