services:
  a:
    type: postgres
    credentials: {r: {dsn: {env: R}}, w: {dsn: {env: W}}, other: {dsn: {env: O}}}
    defaults:
      read: {credential: r, does: D.}
      write: {credential: w, does: D.}
    read:
      one: {sql: SELECT 1, returns: {kind: one, sums: [n], fields: []}}
      limits: {sql: SELECT 1, returns: {limit: {default: 9, max: 5}, fields: id}}
      repeats: {sql: SELECT 1, returns: {fields: [a, a], sums: [n, n], at: item.a}}
      paged_one: {sql: SELECT :n, bind: {n: page.size}, returns: {kind: one}}
      paged_sums: {sql: SELECT :n, bind: {n: page.size}, returns: {sums: [n]}}
      page_unsent: {sql: SELECT 1, returns: {more: "Page ${page.number}."}}
      token_unsent: {sql: SELECT 1, returns: {next: steps.last.row.id}}
      errors:
        sql: SELECT 1
        errors:
          - {message: No.}
          - {sqlstate: 235, message: No.}
          - {constraint: c, code: notfound, effect: some}
          - {constraint: c, code: outcome_unknown, message: No.}
