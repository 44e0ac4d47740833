-- path: with no other schema in it, the server writes out the schema of every name.
SELECT pg_catalog.set_config('search_path', 'pg_catalog', true), pg_catalog.set_config('jit', 'off', true);

-- database
SELECT datname AS name, shobj_description(oid, 'pg_database') AS comment FROM pg_database WHERE datname = current_database();

-- objects
WITH schemas AS (
  SELECT oid, nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
),
extended AS (
  SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
)
SELECT 't' || c.oid AS id, n.nspname AS schema, c.relname AS name, obj_description(c.oid, 'pg_class') AS comment,
  CASE WHEN c.relkind IN ('v', 'm') THEN 'view' ELSE 'table' END AS kind,
  CASE WHEN c.relispartition THEN 'partitions'
    WHEN (c.tableoid, c.oid) IN (TABLE extended) THEN 'objects of extensions'
    WHEN NOT has_schema_privilege(n.oid, 'USAGE') OR NOT has_any_column_privilege(c.oid, 'SELECT') THEN 'tables that this login may not read'
  END AS skipped,
  c.relrowsecurity AS row_security, NULL AS signature, false AS only_reads, false AS many
FROM pg_class c JOIN schemas n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
UNION ALL
SELECT 'r' || p.oid, n.nspname, p.proname, obj_description(p.oid, 'pg_proc'),
  CASE p.prokind WHEN 'p' THEN 'procedure' ELSE 'function' END,
  CASE WHEN (p.tableoid, p.oid) IN (TABLE extended) THEN 'objects of extensions'
    WHEN p.prokind IN ('a', 'w') THEN 'aggregates'
    WHEN p.prorettype IN ('trigger'::regtype, 'event_trigger'::regtype) THEN 'functions of triggers'
  END,
  false, '(' || oidvectortypes(p.proargtypes) || ')', p.prokind = 'f' AND p.provolatile <> 'v', p.proretset
FROM pg_proc p JOIN schemas n ON n.oid = p.pronamespace
ORDER BY kind DESC, schema, name, signature;

-- columns: those of tables, and the parameters and results of routines.
WITH RECURSIVE schemas AS (
  SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
),
routines AS (
  SELECT p.*, t.typrelid FROM pg_proc p JOIN pg_type t ON t.oid = p.prorettype WHERE p.pronamespace IN (TABLE schemas)
),
members (id, position, name, mode, type, typmod, comment, fallback, hidden) AS (
  SELECT 't' || c.oid, a.attnum::bigint, a.attname::text, 'out', a.atttypid, a.atttypmod, d.description, NULL, NOT has_column_privilege(c.oid, a.attnum, 'SELECT')
  FROM pg_class c
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
  LEFT JOIN pg_description d ON (d.classoid, d.objoid, d.objsubid) = (c.tableoid, c.oid, a.attnum)
  WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND c.relnamespace IN (TABLE schemas)
  UNION ALL
  SELECT 'r' || p.oid, a.position, a.name,
    CASE WHEN a.mode = 'v' THEN 'variadic' WHEN a.mode IN ('o', 't') THEN 'out' WHEN a.mode = 'b' AND p.typrelid = 0 THEN 'inout' ELSE 'in' END,
    a.type, -1, NULL, pg_get_function_arg_default(p.oid, a.position::int), false
  FROM routines p, unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargnames, p.proargmodes) WITH ORDINALITY AS a (type, name, mode, position)
  WHERE p.typrelid = 0 OR coalesce(a.mode, 'i') NOT IN ('o', 't')
  UNION ALL
  SELECT 'r' || p.oid, 1000 + a.attnum, a.attname, 'out', a.atttypid, a.atttypmod, NULL, NULL, false
  FROM routines p JOIN pg_attribute a ON a.attrelid = p.typrelid AND a.attnum > 0 AND NOT a.attisdropped
  UNION ALL
  SELECT 'r' || p.oid, 1000, '', 'result', p.prorettype, -1, NULL, NULL, false FROM routines p WHERE p.typrelid = 0
),
unwrapped (type, base, typmod, is_array) AS (
  SELECT DISTINCT type, type, -1, false FROM members
  UNION ALL
  SELECT u.type, CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END, greatest(u.typmod, t.typtypmod), u.is_array OR t.typtype <> 'd'
  FROM unwrapped u JOIN pg_type t ON t.oid = u.base WHERE t.typtype = 'd' OR t.typcategory = 'A'
),
types AS MATERIALIZED (
  SELECT u.type, u.typmod, u.is_array, format_type(u.type, -1) AS declared,
    CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typtype = 'p' AND t.typname <> 'void' THEN 'pseudo' ELSE t.typname END AS base,
    CASE WHEN t.typtype = 'e' AND u.type <> u.base AND NOT u.is_array THEN format_type(u.base, -1) END AS compared_as,
    (SELECT n.nspname FROM pg_type own JOIN pg_namespace n ON n.oid = own.typnamespace WHERE own.oid = u.type AND n.oid IN (TABLE schemas)) AS schema,
    (SELECT array_agg(enumlabel::text ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid) AS labels
  FROM unwrapped u JOIN pg_type t ON t.oid = u.base WHERE t.typtype <> 'd' AND t.typcategory <> 'A'
)
SELECT m.id, m.name, m.mode, m.comment, m.fallback, m.hidden, t.declared, t.base, t.is_array, t.compared_as, t.schema, t.labels,
  CASE WHEN t.base IN ('varchar', 'bpchar') THEN greatest(m.typmod, t.typmod) - 4 END AS size
FROM members m JOIN types t USING (type)
ORDER BY m.position;

-- keys: a partial index is no key, since it leaves some rows out.
SELECT 't' || i.indrelid AS id, x.relname AS name, a.attname AS column, NULL AS target, NULL AS target_column, k.position,
  CASE WHEN i.indisprimary THEN 'primary' WHEN i.indisunique AND i.indpred IS NULL THEN 'unique'
    WHEN am.amname IN ('btree', 'hash', 'brin') THEN 'index' ELSE 'search' END AS kind
FROM pg_index i
JOIN pg_class x ON x.oid = i.indexrelid AND NOT x.relispartition
JOIN pg_am am ON am.oid = x.relam
CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY AS k (attnum, position)
LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (i.indrelid, k.attnum)
WHERE i.indisvalid AND k.position <= i.indnkeyatts
UNION ALL
SELECT 't' || c.conrelid, c.conname, a.attname, t.relname, b.attname, k.position, 'foreign'
FROM pg_constraint c
JOIN pg_class t ON t.oid = c.confrelid
CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY AS k (own, other, position)
JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.conrelid, k.own)
JOIN pg_attribute b ON (b.attrelid, b.attnum) = (c.confrelid, k.other)
WHERE c.contype = 'f' AND c.conparentid = 0
ORDER BY id, kind, name, position;

-- code: what runs under the login that uses a routine or a view, or that changes a table.
SELECT 'r' || p.oid AS id, CASE WHEN p.prosrc = '' THEN pg_get_functiondef(p.oid) ELSE p.prosrc END AS code, true AS as_caller
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE NOT p.prosecdef AND l.lanname NOT IN ('c', 'internal') AND p.pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
UNION ALL
SELECT 't' || oid, pg_get_viewdef(oid), coalesce((SELECT option_value::bool FROM pg_options_to_table(reloptions) WHERE option_name = 'security_invoker'), false)
FROM pg_class WHERE relkind = 'v' AND relnamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace);

-- triggers
SELECT DISTINCT 't' || tgrelid AS id, 'r' || tgfoid AS routine FROM pg_trigger WHERE NOT tgisinternal ORDER BY 1, 2;

-- sequences
SELECT 't' || a.adrelid AS id, d.refobjid::regclass::text AS name
FROM pg_attrdef a
JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = (a.tableoid, a.oid, 'pg_class'::regclass)
JOIN pg_class s ON s.oid = d.refobjid AND s.relkind = 'S'
ORDER BY 1, 2
