# Every option, behind an Ingress.
image: {registry: registry.example.com/platform, tag: "1.0.0", pullSecrets: [registry]}
commonLabels: {team: payments}
ingress: {enabled: true, className: public, tlsSecret: mcp-example-com}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
auditExport: {enabled: true, existingSecret: postern-auditor}
read:
  existingSecret: postern-read
  networkPolicy:
    egress:
      - to: [{podSelector: {matchLabels: {app: shop-db}}}]
        ports: [{port: 5432}]
    from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
    adminFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  autoscaling: {enabled: true, maxReplicas: 6}
  extraEnv: [{name: OTEL_RESOURCE_ATTRIBUTES, value: deployment.environment.name=staging}]
  extraVolumes: [{name: scratch, emptyDir: {}}]
  extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
  nodeSelector: {kubernetes.io/os: linux}
write:
  existingSecret: postern-write
  replicas: 3
  logLevel: debug
  route: {enabled: true, className: internal}
  approvals:
    route: {enabled: true}
  podAnnotations: {example.com/owner: payments}
  serviceAccount:
    annotations: {example.com/role: postern-write}
  sidecars:
    - {name: sql-proxy, image: "registry.example.com/platform/sql-proxy:1.0.0"}

catalog:
  text: |
    include: [services/*.yaml]
    auth:
      issuers: [{url: https://login.example.com}]
      # Each server's Secret has a copy.
      proof_key: {file: /etc/postern/secrets/proof_key}
    read:
      url: https://mcp.example.com/read/mcp
    write:
      url: https://mcp.example.com/write/mcp
      redis: {env: REDIS_URL}
      secret: {file: /etc/postern/secrets/secret}
      audit:
        store: {env: AUDIT_DSN}
        signing_key: {file: /etc/postern/secrets/audit.pem}
      approvals:
        url: https://mcp.example.com/approvals
        client: {id: postern-pages, secret: {env: PAGES_SECRET}}
  files:
    services/shop.yaml: |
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
            find_payment:
              does: Find a payment by its order and its amount.
              use_when: The user asks for a refund.
              credential: reader
              args:
                order_id: {type: integer, description: The number of the order.}
                cents: {type: integer, description: The amount in cents.}
              sql: SELECT id FROM payments WHERE order_id = :order_id AND cents = :cents LIMIT 1
              returns: {kind: one, fields: [id]}
              proves: {name: payment, values: {id: steps.last.row.id}}
          write:
            refund:
              does: Refund the payment that was found.
              use_when: The user asks for a refund.
              credential: writer
              requires: payment
              bind: {payment: proof.id}
              sql: INSERT INTO payments (order_id, cents) SELECT order_id, -cents FROM payments WHERE id = :payment
            pay:
              does: Record a payment for an order.
              use_when: The user says that money has arrived.
              credential: writer
              args:
                order_id: {type: integer, description: The number of the order.}
                cents: {type: integer, minimum: 1, description: The amount in cents.}
              sql: INSERT INTO payments (order_id, cents) VALUES (:order_id, :cents)
              timeout: 1m30s
