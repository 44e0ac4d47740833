services:
  library:
    type: sqlite
    credentials: {db: {dsn: library.db}}
    defaults: {read: {credential: db, does: Read.}}
    read:
      page:
        args: {title: {type: string}}
        sql: SELECT body FROM pages WHERE title = :title
        if_none: No page ${args.title}.
        returns: {kind: document, at: steps.last.row.body}
        max_bytes: 2KiB
      source:
        args: {title: {enum: [short, long, longer]}}
        sql: SELECT body FROM pages WHERE title = :title
        returns: {kind: text, at: steps.last.row.body, limit: {default: 1}}
      titles:
        sql: SELECT title FROM pages ORDER BY title
    resources:
      short: {description: One page., tool: page, args: {title: short}}
      page: {description: Any page., tool: page, uri: "library://pages/{title}"}
      source: {description: Any page's source., tool: source, uri: "library://source/{title}"}
      titles: {description: The first titles., tool: titles, args: {limit: 1}}
    prompts:
      review:
        description: Review a page.
        scope: library:review
        args:
          title: {description: Which page.}
          tone: {enum: [kind, blunt], default: kind}
          note: {optional: true}
        text: |
          Review ${args.title} with library_page. Be ${args.tone}. It costs $${price}. ${args.note}
