-- The login's privileges on server settings, which are new in PostgreSQL 15.
-- A superuser is a member of every role, and is refused for being one.
SELECT format('has %s on the setting %s as %s', a.privilege_type, p.parname, grantee.name),
  format('REVOKE %s ON PARAMETER %I FROM %s', a.privilege_type, p.parname, grantee.name)
FROM pg_parameter_acl p
CROSS JOIN LATERAL aclexplode(p.paracl) a
JOIN (
  SELECT oid, quote_ident(rolname) FROM pg_roles WHERE NOT rolsuper AND pg_has_role(session_user, oid, 'MEMBER')
  UNION ALL SELECT 0, 'PUBLIC'
) AS grantee (oid, name) ON grantee.oid = a.grantee
ORDER BY 1 LIMIT 100
