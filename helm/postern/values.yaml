# Give `image`, `catalog` and each server's `existingSecret`. `postern deploy` writes them: see docs/reference/kubernetes.md.

image:
  # Where you pushed the images, such as registry.example.com/platform.
  registry: ""
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Give `text` or `existingConfigMap`. Every server sees it, so it holds no secret.
catalog:
  # The text of postern.yaml: --set-file catalog.text=postern.yaml
  text: ""
  # More files beside it, by path: {services/billing.yaml: TEXT}
  files: {}
  # A ConfigMap with the key postern.yaml.
  existingConfigMap: ""

# Serve only these services of the catalog. Empty: all of them.
services: []

# Also refuse a key that is missing or empty in a server's Secret, which Helm then reads,
# and a service with a `command` whose server has no `image` of its own.
strict: false

read:
  enabled: true
  replicas: 2
  # A whole reference, in place of `image.registry` and `image.tag`.
  image: ""
  # debug, info, warn or error. Empty: info.
  logLevel: ""
  # This server's own Secret. Each key is a variable, and a file in /etc/postern/secrets.
  existingSecret: ""
  # A certificate for the listener, mounted as /etc/postern/tls/tls.crt and tls.key.
  tlsSecret: ""
  # Your ConfigMap with the key pauses.yaml, mounted as /etc/postern/pauses/pauses.yaml for the catalog's `read.pauses`.
  pausesConfigMap: ""
  # The public URL. Give it only where `catalog.text` does not spell it out.
  url: ""
  # The ports of the catalog's `listen` and `admin`.
  ports: {mcp: 8080, admin: 9080}
  # Made once `ingress` or `gateway` is enabled. It may have its own className, tlsSecret, parentRefs or timeoutSeconds.
  route: {enabled: true, annotations: {}}
  networkPolicy:
    enabled: true
    # Peers that may call. Empty: any pod but Postern's own.
    from: []
    # Peers that may reach the probes and /metrics. Empty: the same pods.
    adminFrom: []
    # Port 443 of any address, for the issuer and HTTP APIs. DNS is always open.
    allowHttps: true
    # More egress rules. Name each database by its peer, to leave out Redis and the audit store.
    egress: []
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, targetCPUUtilizationPercentage: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  # How long a stopping pod still accepts calls, while its endpoint is withdrawn.
  preStopSeconds: 5
  # 0: long enough for the catalog's longest call.
  terminationGracePeriodSeconds: 0
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  # An empty name is <release>-read.
  serviceAccount: {create: true, name: "", annotations: {}}
  service: {annotations: {}}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty: across nodes, where they have room.
  topologySpreadConstraints: []
  extraEnv: []
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  # Folders that the catalog may name although nothing here mounts them: those of your own image, or of an injector.
  extraPaths: []
  # Containers that start before the server and stop after it.
  sidecars: []

# A key without a comment means what it does under `read`.
write:
  enabled: true
  replicas: 2
  image: ""
  logLevel: ""
  existingSecret: ""
  tlsSecret: ""
  url: ""
  ports: {mcp: 8081, admin: 9081, approvals: 8082}
  route: {enabled: false, annotations: {}}
  # The pages of the catalog's `write.approvals`.
  approvals:
    url: ""
    route: {enabled: false, annotations: {}}
  # A volume at /var/lib/postern, for a chain on SQLite. It needs `replicas: 1`, and outlives the release.
  persistence: {enabled: false, existingClaim: "", storageClassName: "", size: 10Gi}
  networkPolicy:
    enabled: true
    from: []
    adminFrom: []
    allowHttps: true
    # The usual ports of MySQL, PostgreSQL, Redis and Sentinel, at any address.
    egress:
      - ports: [{port: 3306}, {port: 5432}, {port: 6379}, {port: 26379}]
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  preStopSeconds: 5
  terminationGracePeriodSeconds: 0
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  serviceAccount: {create: true, name: "", annotations: {}}
  service: {annotations: {}}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  extraEnv: []
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  extraPaths: []
  sidecars: []

# postern-login, for a catalog with a `login` section.
login:
  enabled: false
  # True where something other than this release runs it.
  external: false
  replicas: 2
  image: ""
  logLevel: ""
  existingSecret: ""
  tlsSecret: ""
  url: ""
  # Only this release's read and write servers may call `internal`, where they get people's tokens.
  ports: {login: 8083, internal: 8084, admin: 9083}
  route: {enabled: true, annotations: {}}
  networkPolicy:
    enabled: true
    # This release's read and write servers may always call.
    from: []
    adminFrom: []
    # For the provider, those of `login.accounts`, and clients' metadata documents.
    allowHttps: true
    # The usual ports of Redis and Sentinel, at any address. Name its own by peer, to leave out the write server's.
    egress:
      - ports: [{port: 6379}, {port: 26379}]
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  preStopSeconds: 5
  terminationGracePeriodSeconds: 0
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  serviceAccount: {create: true, name: "", annotations: {}}
  service: {annotations: {}}
  podAnnotations: {}
  podLabels: {}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  extraEnv: []
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  extraPaths: []
  sidecars: []

# One pod that prints the audit chain to its log, for your collector. It is scheduled as `write` is.
auditExport:
  enabled: false
  image: ""
  # Its own Secret. It needs only the key that write.audit.store reads, with the auditor's login.
  existingSecret: ""
  # For the volume that remembers the last record printed. It outlives the release.
  storageClassName: ""
  # PostgreSQL's usual port, at any address. DNS is always open.
  egress:
    - ports: [{port: 5432}]
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 256Mi}
  podAnnotations: {}

# Enable one of the two. Hosts and paths come from the public URLs.
ingress: {enabled: false, className: "", tlsSecret: "", annotations: {}}
# `timeouts` lets each route outlast the longest call. Turn it off for a controller that refuses the field.
gateway: {enabled: false, parentRefs: [], annotations: {}, timeouts: true}

# These need the Prometheus Operator. `labels` are those that your Prometheus selects.
serviceMonitor: {enabled: false, interval: 30s, labels: {}}
prometheusRule: {enabled: false, labels: {}}

# Labels for every object.
commonLabels: {}

# Set the three ids to null where the cluster assigns its own.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
