CREATE TABLE IF NOT EXISTS postern_audit (
  seq          INTEGER PRIMARY KEY,
  unix_micros  INTEGER NOT NULL,
  event        TEXT NOT NULL,
  operation_id TEXT NOT NULL,
  tool         TEXT NOT NULL,
  subject      TEXT NOT NULL,
  email        TEXT NOT NULL,
  status       TEXT NOT NULL,
  record       TEXT NOT NULL,
  hash         TEXT NOT NULL,
  key_id       TEXT NOT NULL,
  signature    TEXT NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS postern_audit_marks (
  mark TEXT NOT NULL,
  seq  INTEGER NOT NULL,
  PRIMARY KEY (mark, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS postern_audit_parts (
  seq   INTEGER NOT NULL,
  name  TEXT NOT NULL,
  salt  TEXT NOT NULL,
  value TEXT NOT NULL,
  PRIMARY KEY (seq, name)
) STRICT;
