services:
  db:
    type: sqlite
    credentials: {one: {dsn: a.db}}
    defaults: {write: {does: Test., credential: one, args: {pin: {type: string, sensitive: true}}, sql: DELETE FROM t}}
    write:
      secret: {about: {customer: args.pin}}
      too_early: {about: {customer: steps.last.row.id, other: preview.id}}
      unproved: {about: {customer: proof.id}}
      odd_name: {about: {"a=b": caller.subject}}
      empty: {about: {customer: }}
      no_name: {about: caller.subject}
      many: {about: {a: "1", b: "1", c: "1", d: "1", e: "1", f: "1", g: "1", h: "1", i: "1"}}
