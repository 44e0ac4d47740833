services:
  db:
    type: sqlite
    credentials: {one: {dsn: a.db}}
    defaults: {write: {does: Test., credential: one, args: {n: {type: integer}, who: {type: integer}}, sql: DELETE FROM t}}
    write:
      first: {budget: [{name: goodwill, sum: args.n, max: 100, per: 24h, by: args.who}]}
      agrees: {budget: [{name: goodwill, sum: args.n * 2, max: 100.0, per: 1440m, by: args.n}]}
      calls: {budget: [{name: goodwill, calls: 100, per: 24h, by: args.who}]}
      max: {budget: [{name: goodwill, sum: args.n, max: 99, per: 24h, by: args.who}]}
      per: {budget: [{name: goodwill, sum: args.n, max: 100, per: 1h, by: args.who}]}
      by: {budget: [{name: goodwill, sum: args.n, max: 100, per: 24h}]}
      twice: {budget: [{name: other, calls: 1, per: 1h}, {name: other, calls: 1, per: 1h}]}
      odd: {budget: [{name: a b, calls: 1, per: 1h}, {calls: 1, per: 1h, by: customer}, {calls: 1, per: 1h, by: ""}]}
