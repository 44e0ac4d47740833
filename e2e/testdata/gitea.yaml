services:
  gitea:
    type: http
    url: {env: GITEA_URL}
    credentials:
      reader: {bearer: {env: GITEA_TOKEN}}
      writer: {bearer: {env: GITEA_TOKEN}}
    defaults:
      read: {credential: reader, timeout: 60s}
      write: {credential: writer, timeout: 60s}
    read:
      whoami:
        does: Show the caller's account.
        http: {path: /user, headers: {Sudo: "${caller.claims.login}"}}
        returns: {fields: [login, is_admin]}
      issues:
        does: List the issues, and send no page.
        http: {path: /repos/ana/notes/issues}
        returns: {kind: list, fields: [number], sums: [comments]}
      first_issues:
        does: List the issues, and send only a size.
        http: {path: /repos/ana/notes/issues, query: {limit: "${page.size}"}}
        returns: {kind: list, fields: [number]}
      all_issues:
        does: List the issues, page by page.
        http: {path: /repos/ana/notes/issues, query: {limit: "${page.size}", page: "${page.number}"}}
        returns: {kind: list, fields: [number]}
      repositories:
        does: List what fits in one page.
        http: {path: /users/ana/repos}
        returns: {kind: list, fields: [name]}
    write:
      open_issue:
        does: Open an issue in the caller's name.
        http: {method: POST, path: /repos/ana/notes/issues, headers: {Sudo: "${caller.claims.login}"}, json: {title: Mine}}
        returns: {fields: {number: item.number, by: item.user.login}}
