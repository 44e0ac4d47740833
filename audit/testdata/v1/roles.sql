-- The audit chain's tables and logins. Run it with psql as an administrator, in a database of the chain's own.
-- None of the logins owns a table, so none can alter, truncate or drop one.
\set ON_ERROR_STOP on
BEGIN;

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

-- Whoever can connect can hold the chain's advisory lock, and so stop every write.
REVOKE ALL ON DATABASE :"DBNAME" FROM PUBLIC;
REVOKE ALL ON SCHEMA public FROM PUBLIC;

CREATE ROLE postern_recorder LOGIN;  -- write.audit.store
CREATE ROLE postern_prune LOGIN;     -- postern audit prune, which inserts its checkpoint
CREATE ROLE postern_auditor LOGIN;   -- postern audit export, search and verify

GRANT CONNECT ON DATABASE :"DBNAME" TO postern_recorder, postern_prune, postern_auditor;
GRANT USAGE ON SCHEMA public TO postern_recorder, postern_prune, postern_auditor;
GRANT SELECT, INSERT ON postern_audit, postern_audit_marks TO postern_recorder;
GRANT SELECT, INSERT, DELETE ON postern_audit, postern_audit_marks TO postern_prune;
GRANT SELECT ON postern_audit, postern_audit_marks TO postern_auditor;

COMMIT;
