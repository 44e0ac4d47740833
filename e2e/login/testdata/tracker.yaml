services:
  tracker:
    type: http
    url: {env: BACKEND_URL}
    credentials: {me: {account: tracker}, nobody: {none: true}}
    defaults:
      read: {credential: me, timeout: 1m}
      write: {credential: me, timeout: 1m}
    read:
      whoami:
        does: Say who the user is.
        http: {path: /user}
      version:
        does: Say what anyone may know.
        credential: nobody
        http: {path: /version}
    write:
      note:
        does: Make a note.
        args: {text: {type: string}}
        http: {method: POST, path: "/notes/${args.text}"}
        settle:
          http: {path: "/notes/${args.text}"}
          succeeded_if: steps.last.status == 200
      approved:
        does: Make a note that someone has approved.
        args: {text: {type: string}}
        approval: {by: "true"}
        http: {method: POST, path: "/notes/${args.text}"}
      pair:
        does: Make two notes.
        args: {text: {type: string}}
        steps:
          - {id: first, http: {method: POST, path: "/notes/${args.text}-1"}}
          - {id: second, http: {method: POST, path: "/notes/${args.text}-2"}}
      tidy_pair:
        does: Make two notes, or none.
        args: {text: {type: string}}
        steps:
          - id: first
            http: {method: POST, path: "/notes/${args.text}-1"}
            undo: {http: {method: DELETE, path: "/notes/${args.text}-1"}}
          - {id: second, http: {method: POST, path: "/notes/${args.text}-2"}}
  keyed:
    type: http
    url: {env: BACKEND_URL}
    idempotency: {header: Idempotency-Key, kept_for: 24h}
    credentials: {me: {account: tracker}}
    write:
      note:
        does: Make a note that can be sent again.
        credential: me
        timeout: 10s
        args: {text: {type: string}}
        http: {method: POST, path: "/notes/${args.text}"}
