auth: {proof_key: {file: keys/proof_key}}
read: {url: https://mcp.example.com/mcp}
write:
  url: https://mcp.example.com/write/mcp
  redis: {env: REDIS_URL}
  secret: {file: keys/secret}
  audit: {store: "sqlite:audit.db", signing_key: {file: keys/audit.pem}}
  approvals: {url: https://mcp.example.com/approvals, client: {id: pages, scopes: [groups]}}
login:
  url: https://mcp.example.com/mcp
  redis: {url: {env: REDIS_URL}}
  secret: {file: keys/login_secret}
  previous_secrets: [{file: keys/secret}]
  provider:
    url: http://accounts.example.com
    client: {secret: {env: SECRET}}
    parameters: {scope: groups, resource: x, redirect_uri: x, audience: [a], prompt: consent}
    claims: {groups: roles, audience: client_id}
  allow: approver.email == "x"
  clients:
    postern-approvals: {redirect_uris: []}
    app: {redirect_uris: [/callback, "https://*.example.com/", "http://app.example.com/", "https://app.example.com/#x"]}
    bare:
  registration: {max_clients: 0}
  metadata_documents: {allow_private: [10.1.2.3]}
  access_ttl: 30m
  refresh_ttl: 20m
  key_rotation: 10m
  id_jag: {may_omit: [groups, subject]}
  internal: {url: "http://postern-login:8084/login"}
