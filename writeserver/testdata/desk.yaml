x-send: &send
  does: Send a request.
  use_when: Asked to.
  args:
    end: {type: string, description: How the API ends the request.}
    n: {type: integer, default: 1, description: A number that the API echoes.}
  http: {method: POST, path: "/${args.end}", json: {n: "${args.n}"}}

services:
  crm:
    description: Customers.
    type: sqlite
    credentials:
      reader: {dsn: crm.db}
  desk:
    description: An API that never deduplicates.
    type: http
    url: {file: desk.url}
    idempotency: {header: Request-Key, kept_for: 24h}
    credentials:
      viewer: {bearer: viewer-token}
      agent: {bearer: agent-token}
    defaults:
      write: {credential: agent, timeout: 60s}
    write:
      send: *send
      send_briefly: {<<: *send, timeout: 2s}
      send_and_tell: {<<: *send, succeeded_if: steps.last.body.data.refund != null}
      send_to_few:
        <<: *send
        preview: {credential: viewer, http: {path: "/${args.end}"}, kind: list}
        allow: [{if: preview.total < 2}]
      send_to_counted:
        <<: *send
        preview: {credential: viewer, http: {path: "/${args.end}"}, kind: list, total: size(steps.last.body)}
      send_with_rules:
        <<: *send
        errors:
          - {status: 402, code: forbidden, message: Unpaid.}
          - {status: 502, code: busy, message: The proxy failed.}
          - {status: 503, code: busy, message: Closed., effect: none}
          - {if: 'steps.last.body.error == "declined"', code: rejected, message: Declined., effect: none}
          - {if: 'steps.last.body.error == "partial"', code: stale, message: Partly done.}
      greet:
        does: Greet a customer.
        use_when: Asked to.
        args:
          name: {type: string, description: The customer's name.}
        steps:
          - {id: customer, service: crm, credential: reader, sql: "SELECT id FROM customers WHERE name = :name", if_none: No such customer.}
          - {credential: viewer, http: {method: GET, path: "/${steps.customer.row.id}/200"}}
          - http: {method: PUT, path: "/${steps.customer.row.id}/201", json: {customer: "${steps.customer.row.id}"}}
