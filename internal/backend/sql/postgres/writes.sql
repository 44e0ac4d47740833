-- Each way in which the login can change something, with the SQL that ends it.
-- It reads the access lists themselves, since information_schema leaves out
-- column grants, sequences, ownership and roles that need SET ROLE.
WITH login AS (
  SELECT oid, rolsuper FROM pg_roles WHERE rolname = session_user
),
-- Every role that the login is or can become, whether it inherits or not. A
-- superuser is a member of them all, and is refused for being one.
roles AS (
  SELECT r.* FROM pg_roles r, login
  WHERE r.oid = login.oid OR NOT login.rolsuper AND pg_has_role(login.oid, r.oid, 'MEMBER')
),
grantees AS (
  SELECT oid, quote_ident(rolname) AS name FROM roles
  UNION ALL SELECT 0, 'PUBLIC'
),
-- A table is out of reach in a schema that none of the roles may use, unless a
-- function holds it by its number. Anyone can name a sequence by its number.
reachable AS (
  SELECT c.oid, c.relkind, c.relowner, c.relacl,
    EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e') AS of_extension
  FROM pg_class c
  -- An update of pg_settings is a SET, and everyone may make one.
  WHERE c.relpersistence <> 't' AND c.oid <> 'pg_settings'::regclass AND (
    c.relkind = 'S'
    OR c.relnamespace IN (SELECT n.oid FROM pg_namespace n, roles WHERE has_schema_privilege(roles.oid, n.oid, 'USAGE'))
    OR c.oid IN (SELECT refobjid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND refclassid = 'pg_class'::regclass))
),
grants (privilege, object, grantee, of_extension) AS (
  SELECT a.privilege_type, CASE c.relkind WHEN 'S' THEN 'SEQUENCE ' ELSE 'TABLE ' END || c.oid::regclass, a.grantee, c.of_extension
  FROM reachable c, aclexplode(c.relacl) a
  WHERE a.privilege_type <> 'SELECT' AND a.grantee <> c.relowner
  UNION ALL
  SELECT format('%s (%I)', a.privilege_type, c.attname), 'TABLE ' || c.attrelid::regclass, a.grantee, r.of_extension
  FROM pg_attribute c JOIN reachable r ON r.oid = c.attrelid, aclexplode(c.attacl) a
  WHERE c.attacl IS NOT NULL AND NOT c.attisdropped AND a.privilege_type <> 'SELECT'
  UNION ALL
  SELECT a.privilege_type, format('SCHEMA %I', n.nspname), a.grantee, false
  FROM pg_namespace n, aclexplode(n.nspacl) a
  WHERE a.privilege_type = 'CREATE'
  UNION ALL
  SELECT a.privilege_type, format('DATABASE %I', d.datname), a.grantee, false
  FROM pg_database d, aclexplode(d.datacl) a
  WHERE d.datname = current_database() AND a.privilege_type = 'CREATE'
  UNION ALL
  SELECT a.privilege_type, 'LARGE OBJECT ' || l.oid, a.grantee, false
  FROM pg_largeobject_metadata l, aclexplode(l.lomacl) a
  WHERE a.privilege_type = 'UPDATE'
  UNION ALL
  -- These reach the server's files, or another session, and no rollback undoes them.
  SELECT a.privilege_type, 'FUNCTION ' || p.oid::regprocedure, a.grantee, false
  FROM pg_proc p, aclexplode(p.proacl) a
  WHERE p.proname IN ('lo_export', 'lo_import', 'pg_file_write', 'pg_file_rename', 'pg_file_unlink', 'dblink_connect_u')
    AND a.grantee <> p.proowner
),
findings (rank, can, fix, action, target, waivable) AS (
  SELECT 1, format('has %s as %I', attribute, rolname), format('ALTER ROLE %I NO%s', rolname, attribute), '', '', false
  FROM roles, LATERAL (VALUES
    ('SUPERUSER', rolsuper), ('CREATEROLE', rolcreaterole), ('CREATEDB', rolcreatedb), ('REPLICATION', rolreplication)
  ) AS attributes (attribute, held)
  WHERE held
  UNION ALL
  SELECT 2, format('is a member of %I', granted.rolname), format('REVOKE %I FROM %I', granted.rolname, member.rolname), '', '', false
  FROM pg_auth_members m
  JOIN roles member ON member.oid = m.member
  JOIN pg_roles granted ON granted.oid = m.roleid
  WHERE granted.rolname IN ('pg_write_all_data', 'pg_write_server_files', 'pg_read_server_files',
    'pg_execute_server_program', 'pg_maintain', 'pg_create_subscription')
  UNION ALL
  -- An owner can alter, drop, and grant itself the rest.
  SELECT 3, format('owns %s %s as %I', o.type, o.identity, r.rolname), format('REASSIGN OWNED BY %I TO another_role', r.rolname),
    'OWN', o.identity, false
  FROM pg_shdepend d
  JOIN roles r ON r.oid = d.refobjid
  CROSS JOIN LATERAL pg_identify_object(d.classid, d.objid, d.objsubid) o
  WHERE d.deptype = 'o' AND d.refclassid = 'pg_authid'::regclass
    AND d.dbid IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
    AND d.classid NOT IN ('pg_default_acl'::regclass, 'pg_user_mapping'::regclass)
    AND coalesce(o.schema, '') !~ '^pg_temp'
  UNION ALL
  SELECT 4, format('has %s on %s as %s', privilege, object, name), format('REVOKE %s ON %s FROM %s', privilege, object, name),
    split_part(privilege, ' ', 1), substr(object, strpos(object, ' ') + 1), of_extension AND grantee = 0
  FROM grants JOIN grantees ON grantees.oid = grants.grantee
)
SELECT can, fix, action, target, waivable FROM findings ORDER BY waivable, rank, can LIMIT 10000
