services:
  db:
    type: sqlite
    credentials: {one: {dsn: a.db}}
    defaults:
      read: {does: Test., credential: one, sql: SELECT 1}
      write: {does: Test., credential: one, sql: DELETE FROM t RETURNING pin}
    read:
      unrecorded: {returns: {sensitive: [pin]}}
    write:
      listed: {returns: {fields: [id, pin], sensitive: [pin, pim]}}
      renamed: {returns: {fields: {code: item.pin}, sensitive: [pin]}}
      empty: {returns: {sensitive: []}}
      text: {returns: {kind: text, at: steps.last.row.pin, sensitive: [pin]}}
      preview: {preview: {sql: SELECT 1, fields: [id], sensitive: [pin]}}
      summed: {preview: {sql: SELECT 1, sensitive: [pay]}, budget: [{sum: preview.pay, max: 1, per: 1h}, {sum: preview.fee, max: 1, per: 1h}]}
      summed_list: {preview: {sql: SELECT 1, kind: list, sensitive: [pay]}, budget: [{sum: "preview.items[0].pay", max: 1, per: 1h}]}
