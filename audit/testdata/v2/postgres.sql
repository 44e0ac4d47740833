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
