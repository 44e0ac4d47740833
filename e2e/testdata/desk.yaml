services:
  desk:
    description: An API that never deduplicates.
    type: http
    url: {env: DESK_URL}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials:
      viewer: {bearer: {env: VIEWER_TOKEN}}
      agent:
        client_credentials: {token_url: {env: TOKEN_URL}, id: backend, secret: {env: CLIENT_SECRET}, resource: "https://desk.example.com"}
    defaults:
      read: {credential: viewer, timeout: 60s}
      write: {credential: agent, timeout: 60s}
    read:
      get:
        does: Show a ticket.
        use_when: Asked to.
        args:
          ticket: &ticket {type: string, description: The ticket.}
        http: &get {method: GET, path: "/tickets/${args.ticket}"}
    write:
      reply:
        does: Reply to a ticket.
        use_when: Asked to.
        args: &args
          ticket: *ticket
          look_first: {type: boolean, default: false, description: "Read the ticket first, which leaves a connection open."}
        steps:
          - {when: args.look_first, http: *get}
          - http: {method: POST, path: "/tickets/${args.ticket}", json: {text: Hello.}}
      remove:
        does: Remove a ticket.
        use_when: Asked to.
        args: *args
        steps:
          - {when: args.look_first, http: *get}
          - http: {method: DELETE, path: "/tickets/${args.ticket}"}
