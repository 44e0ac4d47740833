services:
  gitea:
    type: http
    url: {env: BACKEND_URL}
    credentials: {me: {account: gitea}}
    defaults:
      read: {credential: me, timeout: 1m}
      write: {credential: me, timeout: 1m}
    read:
      repository:
        does: Describe a repository of notes.
        args: {owner: {type: string}}
        http: {path: "/repos/${args.owner}/notes"}
        returns: {fields: [full_name]}
    write:
      comment:
        does: Comment on a pull request.
        args: {owner: {type: string}, text: {type: string}}
        http: {method: POST, path: "/repos/${args.owner}/site/issues/1/comments", json: {body: "${args.text}"}}
        returns: {fields: [id]}
      merge:
        does: Merge a pull request.
        args: {owner: {type: string}}
        approval: {by: "true"}
        http: {method: POST, path: "/repos/${args.owner}/site/pulls/1/merge", json: {Do: merge}}
