# Both servers behind postern-login, which also signs approvers in and keeps each person's account at a tracker.
image: {registry: registry.example.com/platform, tag: "1.0.0"}
ingress: {enabled: true}
read:
  existingSecret: postern-read
  networkPolicy:
    egress:
      - to: [{podSelector: {matchLabels: {app: shop-db}}}]
        ports: [{port: 5432}]
write:
  existingSecret: postern-write
login:
  enabled: true
  existingSecret: postern-login
  networkPolicy:
    egress:
      - to: [{podSelector: {matchLabels: {app: login-redis}}}]
        ports: [{port: 6379}]

catalog:
  text: |
    login:
      url: https://mcp.example.com/login
      # The Service of a release named postern.
      internal: {url: "http://postern-login:8084"}
      redis: {env: LOGIN_REDIS_URL}
      secret: {file: /etc/postern/secrets/login_secret}
      provider:
        url: https://login.example.com
        client: {id: {env: CLIENT_ID}, secret: {env: CLIENT_SECRET}}
      accounts:
        tracker:
          issuer: https://tracker.example.com
          client:
            read: {id: postern-read, secret: {env: TRACKER_READ_SECRET}}
            write: {id: postern-write, secret: {env: TRACKER_WRITE_SECRET}}
          scopes: {read: [issues:read], write: [issues:write]}
    read:
      url: https://mcp.example.com/read/mcp
      accounts_secret: {file: /etc/postern/secrets/read_accounts}
    write:
      url: https://mcp.example.com/write/mcp
      accounts_secret: {file: /etc/postern/secrets/write_accounts}
      redis: {env: REDIS_URL}
      secret: {file: /etc/postern/secrets/secret}
      audit:
        store: {env: AUDIT_DSN}
        signing_key: {file: /etc/postern/secrets/audit.pem}
      approvals:
        url: https://mcp.example.com/approvals
    services:
      shop:
        description: Orders and their payments.
        type: postgres
        credentials:
          reader: {dsn: {env: SHOP_READER_DSN}}
          writer: {dsn: {env: SHOP_WRITER_DSN}}
        read:
          list_payments:
            does: List the payments of an order.
            use_when: The user asks what was paid.
            credential: reader
            args:
              order_id: {type: integer, description: The number of the order.}
            sql: SELECT id, cents FROM payments WHERE order_id = :order_id ORDER BY id
        write:
          pay:
            does: Record a payment for an order.
            use_when: The user says that money has arrived.
            credential: writer
            args:
              order_id: {type: integer, description: The number of the order.}
              cents: {type: integer, minimum: 1, description: The amount in cents.}
            sql: INSERT INTO payments (order_id, cents) VALUES (:order_id, :cents)
      tracker:
        description: Issues.
        type: http
        url: https://tracker.example.com/api
        credentials:
          me: {account: tracker}
        read:
          whoami:
            does: Say who the user is at the tracker.
            use_when: The user asks for their name there.
            credential: me
            http: {path: /user}
            returns: {fields: [login]}
        write:
          mark_read:
            does: Mark all of the user's notifications as read.
            use_when: The user wants an empty inbox.
            credential: me
            http: {method: PUT, path: /notifications}
