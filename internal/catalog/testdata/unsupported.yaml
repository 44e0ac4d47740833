# The refusal of a key is all that is said of what depends on it.
auth:
  issuers: [{url: https://a.example.com}, {url: https://b.example.com}]
services:
  a:
    type: sqlite
    credentials: {c: {dsn: a.db}}
    defaults:
      read: {credential: c, does: D.}
    read:
      proved: {requires: identity, bind: {id: proof.id}, sql: SELECT :id}
