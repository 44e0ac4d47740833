-- database: no query here has a join, which MariaDB would take minutes over in a large schema.
SELECT DATABASE() AS name;

-- objects
SELECT CONCAT('t', table_name) AS id, table_name AS name, IF(table_type = 'VIEW', '', table_comment) AS comment,
  IF(table_type = 'VIEW', 'view', 'table') AS kind, IF(table_type = 'SEQUENCE', 'sequences', '') AS skipped, 0 AS only_reads
FROM information_schema.tables WHERE table_schema = DATABASE() ORDER BY name;

-- objects
SELECT CONCAT(routine_type, routine_name) AS id, routine_name AS name, routine_comment AS comment, LOWER(routine_type) AS kind,
  IF(routine_type IN ('FUNCTION', 'PROCEDURE'), '', 'packages') AS skipped,
  routine_type = 'FUNCTION' AND sql_data_access IN ('NO SQL', 'READS SQL DATA') AS only_reads
FROM information_schema.routines WHERE routine_schema = DATABASE() ORDER BY name, kind;

-- columns
SELECT CONCAT('t', table_name) AS id, column_name AS name, 'out' AS mode, column_comment AS comment,
  column_type AS declared, data_type AS base, character_maximum_length AS size, privileges NOT LIKE '%select%' AS hidden
FROM information_schema.columns WHERE table_schema = DATABASE() ORDER BY ordinal_position;

-- columns
SELECT CONCAT(routine_type, specific_name) AS id, parameter_name AS name, COALESCE(LOWER(parameter_mode), 'result') AS mode,
  dtd_identifier AS declared, data_type AS base, character_maximum_length AS size
FROM information_schema.parameters WHERE specific_schema = DATABASE() ORDER BY ordinal_position;

-- keys
SELECT CONCAT('t', table_name) AS id, index_name AS name, column_name AS `column`,
  CASE WHEN index_name = 'PRIMARY' THEN 'primary' WHEN non_unique = 0 THEN 'unique'
    WHEN index_type IN ('BTREE', 'HASH') THEN 'index' ELSE 'search' END AS kind
FROM information_schema.statistics WHERE table_schema = DATABASE() ORDER BY index_name, seq_in_index;

-- keys
SELECT CONCAT('t', table_name) AS id, constraint_name AS name, column_name AS `column`, 'foreign' AS kind,
  referenced_table_name AS target, referenced_column_name AS target_column
FROM information_schema.key_column_usage WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL
ORDER BY constraint_name, ordinal_position;

-- code: all else runs under its definer's login.
SELECT CONCAT(routine_type, routine_name) AS id, routine_definition AS code, 1 AS as_caller
FROM information_schema.routines WHERE routine_schema = DATABASE() AND security_type = 'INVOKER';

-- code
SELECT CONCAT('t', table_name) AS id, view_definition AS code, 1 AS as_caller
FROM information_schema.views WHERE table_schema = DATABASE() AND security_type = 'INVOKER'
