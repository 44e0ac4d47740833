login:
  accounts:
    "a/b": {mcp: https://notes.example.com/mcp}
    provider: {scopes: {read: [a]}}
    both_ways: {authorize_url: https://id.example.com/a, token_url: https://id.example.com/t, mcp: https://notes.example.com/mcp}
    half: {token_url: https://id.example.com/token, client: {id: postern}}
    no_client: {issuer: https://id.example.com}
    in_clear: {mcp: http://notes.example.com/mcp}
    one_side: {issuer: https://id.example.com, client: {read: {id: reader}}}
    mixed: {issuer: https://id.example.com, client: {id: postern, read: {id: reader}, write: {id: writer}}}
    tracker: {mcp: https://notes.example.com/mcp, scopes: {reads: [a]}, parameters: {scope: a}}
    any_issuer: {mcp: https://notes.example.com/mcp, client: {id: postern}}
services:
  tracker:
    type: http
    url: https://tracker.example.com/api
    credentials:
      me: {account: trackr}
      mine: {account: provider}
      two: {account: tracker, bearer: {env: TOKEN}}
    read:
      whoami: {does: Says who the user is., credential: me, http: {path: /user}}
  notes:
    type: mcp
    command: [notes]
    credentials:
      me: {account: tracker}
    read:
      find: {does: Finds notes., credential: me, mcp: {tool: find}}
