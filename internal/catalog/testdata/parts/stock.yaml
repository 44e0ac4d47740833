services:
  stock:
    type: sqlite
    credentials: {file: {dsn: stock.db}}
    read:
      count: {does: Count., credential: file, sql: SELECT 1, name: count_stock, scope: stock:count}
    write:
      clear: {does: Clear., credential: file, sql: DELETE FROM t, rows: {min: 0}, destructive: false}
