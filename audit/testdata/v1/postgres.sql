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
