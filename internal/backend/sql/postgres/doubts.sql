-- What a stock database lets everyone do, and a read-only transaction stops.
WITH roles AS (
  SELECT oid FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
)
SELECT 'can create temporary tables', format('REVOKE TEMPORARY ON DATABASE %I FROM PUBLIC, %I', current_database(), session_user)
WHERE EXISTS (SELECT FROM roles WHERE has_database_privilege(roles.oid, current_database(), 'TEMPORARY'))
UNION ALL (
  SELECT format('can run the SECURITY DEFINER function %s', p.oid::regprocedure),
    format('REVOKE EXECUTE ON ROUTINE %s FROM PUBLIC, %I', p.oid::regprocedure, session_user)
  FROM pg_proc p
  WHERE p.prosecdef AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype)
    AND EXISTS (SELECT FROM roles WHERE has_function_privilege(roles.oid, p.oid, 'EXECUTE'))
    AND EXISTS (SELECT FROM roles WHERE has_schema_privilege(roles.oid, p.pronamespace, 'USAGE'))
  ORDER BY 1 LIMIT 20
)
