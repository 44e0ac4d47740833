-- The audit chain's tables and logins. Run it with psql as an administrator, in a database of the chain's own.
-- Run it again before an upgrade: it adds what is missing, and changes no record and no password.
-- None of the logins owns a table, so none can alter, truncate or drop one.
\set ON_ERROR_STOP on
BEGIN;

-- A table that a chain has lost must be restored, and not made anew.
DO $$ BEGIN
  IF to_regclass('postern_audit') IS NULL THEN
    RETURN;
  ELSIF to_regclass('postern_audit_marks') IS NULL THEN
    RAISE 'the audit chain has lost the table postern_audit_marks: restore it';
  ELSIF to_regclass('postern_audit_parts') IS NULL AND EXISTS (SELECT FROM postern_audit_marks WHERE mark = 'audit:format2') THEN
    RAISE 'the audit chain has lost the table postern_audit_parts: restore it';
  END IF;
END $$;

CREATE TABLE IF NOT EXISTS postern_audit (
  seq          bigint PRIMARY KEY,
  unix_micros  bigint NOT NULL,
  event        text NOT NULL,
  operation_id text NOT NULL,
  tool         text NOT NULL,
  subject      text NOT NULL,
  email        text NOT NULL,
  status       text NOT NULL,
  record       text NOT NULL,
  hash         text NOT NULL,
  key_id       text NOT NULL,
  signature    text NOT NULL
);

CREATE TABLE IF NOT EXISTS postern_audit_marks (
  mark text COLLATE "C" NOT NULL,
  seq  bigint NOT NULL,
  PRIMARY KEY (mark, seq)
);

CREATE TABLE IF NOT EXISTS postern_audit_parts (
  seq   bigint NOT NULL,
  name  text COLLATE "C" NOT NULL,
  salt  text NOT NULL,
  value text NOT NULL,
  PRIMARY KEY (seq, name)
);

-- Whoever can connect can hold the chain's advisory lock, and so stop every write.
REVOKE ALL ON DATABASE :"DBNAME" FROM PUBLIC;
REVOKE ALL ON SCHEMA public FROM PUBLIC;

SELECT format('CREATE ROLE %I LOGIN', name) FROM (VALUES
  ('postern_recorder'),  -- write.audit.store
  ('postern_prune'),     -- postern audit prune and erase, which insert a record of their own
  ('postern_auditor')    -- postern audit export, search and verify
) AS roles(name) WHERE to_regrole(name) IS NULL \gexec

GRANT CONNECT ON DATABASE :"DBNAME" TO postern_recorder, postern_prune, postern_auditor;
GRANT USAGE ON SCHEMA public TO postern_recorder, postern_prune, postern_auditor;
GRANT SELECT, INSERT ON postern_audit, postern_audit_marks, postern_audit_parts TO postern_recorder;
GRANT SELECT, INSERT, DELETE ON postern_audit, postern_audit_marks, postern_audit_parts TO postern_prune;
GRANT UPDATE (subject, email) ON postern_audit TO postern_prune;  -- an erasure blanks these copies of the caller
GRANT SELECT ON postern_audit, postern_audit_marks, postern_audit_parts TO postern_auditor;

COMMIT;
