-- objects: one without columns is broken, and a question about it would fail the whole query.
SELECT name AS id, name, iif(type = 'view', 'view', 'table') AS kind,
  CASE WHEN type = 'shadow' THEN 'tables that store a virtual one' WHEN ncol = 0 THEN 'views and virtual tables that do not open' END AS skipped
FROM pragma_table_list WHERE schema = 'main' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name;

-- columns
WITH tables AS MATERIALIZED (SELECT name FROM pragma_table_list WHERE schema = 'main' AND ncol > 0)
SELECT t.name AS id, c.name, 'out' AS mode, c.type AS declared
FROM tables t, pragma_table_xinfo(t.name) c WHERE c.hidden <> 1 ORDER BY c.cid;

-- keys
WITH tables AS MATERIALIZED (SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table')
SELECT t.name AS id, '' AS name, 'primary' AS kind, c.name AS `column`, NULL AS target, NULL AS target_column, c.pk AS position
FROM tables t, pragma_table_xinfo(t.name) c WHERE c.pk > 0
UNION ALL
SELECT t.name, i.name, iif(i.`unique` AND NOT i.partial, 'unique', 'index'), c.name, NULL, NULL, c.seqno
FROM tables t, pragma_index_list(t.name) i, pragma_index_info(i.name) c WHERE i.origin <> 'pk'
UNION ALL
SELECT t.name, f.id, 'foreign', f.`from`, f.`table`, f.`to`, f.seq
FROM tables t, pragma_foreign_key_list(t.name) f
ORDER BY id, kind, name, position;

-- checks
SELECT name AS id, sql AS code FROM sqlite_schema WHERE type = 'table' AND sql LIKE '%check%'
