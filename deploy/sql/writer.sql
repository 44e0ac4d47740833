-- The login of write tools, and their table of receipts. Run it with psql as an administrator, in the service's database.
-- Then grant what the tools change, and no more:
--
--   GRANT SELECT (id, due_cents), UPDATE (due_cents) ON invoices TO postern_writer;
\set ON_ERROR_STOP on
BEGIN;

CREATE TABLE IF NOT EXISTS postern_receipts (
  operation_id text PRIMARY KEY,
  voided integer NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);

CREATE ROLE postern_writer LOGIN;
GRANT CONNECT ON DATABASE :"DBNAME" TO postern_writer;
GRANT USAGE ON SCHEMA public TO postern_writer;
GRANT SELECT, INSERT ON postern_receipts TO postern_writer;

-- For postern audit prune, in POSTERN_PRUNE_RECEIPTS_<SERVICE>. A write login that could delete a receipt could let a write repeat.
CREATE ROLE postern_receipts_prune LOGIN;
GRANT CONNECT ON DATABASE :"DBNAME" TO postern_receipts_prune;
GRANT USAGE ON SCHEMA public TO postern_receipts_prune;
GRANT SELECT, DELETE ON postern_receipts TO postern_receipts_prune;

COMMIT;
