services:
  gitea:
    description: A git forge.
    type: http
    url: {env: GITEA_URL}
    credentials: {writer: {bearer: {env: GITEA_TOKEN}}}
    write:
      propose:
        does: Propose a new file in a pull request.
        credential: writer
        timeout: 60s
        args:
          branch: {type: string, pattern: "^[a-z]+$"}
          into: {type: string}
          base64: {type: string}
        approval: {by: '"finance" in approver.groups', summary: "Propose ${args.branch} for ${args.into}."}
        steps:
          - id: branch
            http: {method: POST, path: /repos/ana/notes/branches, json: {new_branch_name: "${args.branch}"}}
            undo: {http: {method: DELETE, path: "/repos/ana/notes/branches/${steps.branch.body.name}"}}
          - id: commit
            http: {method: POST, path: /repos/ana/notes/contents/plan.txt, json: {branch: "${steps.branch.body.name}", content: "${args.base64}"}}
            undo:
              http:
                method: DELETE
                path: /repos/ana/notes/contents/plan.txt
                json: {branch: "${steps.branch.body.name}", sha: "${steps.commit.body.content.sha}"}
          - id: pull
            http: {method: POST, path: /repos/ana/notes/pulls, json: {title: A plan, head: "${steps.branch.body.name}", base: "${args.into}"}}
        returns: {fields: {number: steps.pull.body.number, commit: steps.commit.body.commit.sha}}
