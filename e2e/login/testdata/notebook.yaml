services:
  notebook:
    type: mcp
    url: {env: BACKEND_URL}
    credentials: {me: {account: notebook}}
    defaults:
      read: {credential: me, timeout: 1m}
      write: {credential: me, timeout: 1m}
    read:
      read:
        does: Read a notebook.
        args: {of: {type: string}}
        mcp: {tool: read, args: "${args}"}
    write:
      add:
        does: Add a note.
        args: {text: {type: string}}
        mcp: {tool: add, args: "${args}"}
      publish:
        does: Add a note that someone has approved.
        args: {text: {type: string}}
        approval: {by: "true"}
        mcp: {tool: add, args: "${args}"}
