services:
  api:
    type: http
    url: {env: API_URL}
    credentials: {open: {none: true}}
    defaults:
      write:
        does: Do it.
        credential: open
        scope: write
        timeout: 1m
        args: {item: {type: integer}, text: {type: string, optional: true}}
        http: {method: POST, path: /ok}
    write:
      ship:
        http: {method: POST, path: /lost, json: "${args}"}
        settle:
          http: {path: "/shipped/${args.item}"}
          succeeded_if: steps.last.status == 200
      grant:
        approval: {by: '"operators" in approver.groups', summary: "Grant item ${args.item}."}
      spend:
        budget: [{calls: 60160, per: 24h, by: all}]
