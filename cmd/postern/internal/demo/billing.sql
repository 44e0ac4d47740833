-- The demo's database. The companies are made up, and dates count back from
-- the day on which this runs.

CREATE TABLE customers (
  id    TEXT PRIMARY KEY,
  name  TEXT NOT NULL,
  email TEXT NOT NULL,
  pin   TEXT NOT NULL -- What a customer quotes to support. No tool shows it.
) STRICT;

CREATE TABLE invoices (
  number       INTEGER PRIMARY KEY,
  id           TEXT GENERATED ALWAYS AS ('inv_' || number) STORED UNIQUE,
  customer_id  TEXT NOT NULL REFERENCES customers,
  description  TEXT NOT NULL,
  amount_cents INTEGER NOT NULL CHECK (amount_cents > 0),
  due_on       TEXT NOT NULL,
  draft        INTEGER NOT NULL DEFAULT 0
) STRICT;

-- Nothing here is unique but the id: only Postern stops a second payment.
CREATE TABLE payments (
  id           INTEGER PRIMARY KEY,
  invoice_id   TEXT NOT NULL REFERENCES invoices (id),
  amount_cents INTEGER NOT NULL CHECK (amount_cents > 0),
  reference    TEXT,
  paid_on      TEXT NOT NULL DEFAULT (date('now')),
  recorded_by  TEXT NOT NULL
) STRICT;

-- A refund is a credit, and does not reopen its invoice.
CREATE TABLE refunds (
  id           INTEGER PRIMARY KEY,
  payment_id   INTEGER NOT NULL REFERENCES payments,
  amount_cents INTEGER NOT NULL CHECK (amount_cents > 0),
  reason       TEXT NOT NULL,
  refunded_by  TEXT NOT NULL
) STRICT;

CREATE TABLE disputes (
  id         INTEGER PRIMARY KEY AUTOINCREMENT,
  invoice_id TEXT NOT NULL REFERENCES invoices (id),
  complaint  TEXT NOT NULL
) STRICT;

CREATE VIEW payment_balances AS
SELECT payments.*, customer_id, customers.name AS customer,
       (SELECT coalesce(sum(amount_cents), 0) FROM refunds WHERE payment_id = payments.id) AS refunded_cents
FROM payments JOIN invoices ON invoices.id = invoice_id JOIN customers ON customers.id = customer_id;

CREATE VIEW invoice_balances AS
SELECT *,
       amount_cents - paid_cents AS due_cents,
       CASE WHEN draft THEN 'draft' WHEN paid_cents >= amount_cents THEN 'paid' ELSE 'open' END AS status,
       CASE WHEN NOT draft AND paid_cents < amount_cents AND due_on < date('now')
            THEN CAST(julianday(date('now')) - julianday(due_on) AS INTEGER) END AS days_late
FROM (
  SELECT invoices.*, customers.name AS customer,
         (SELECT coalesce(sum(amount_cents), 0) FROM payments WHERE invoice_id = invoices.id) AS paid_cents
  FROM invoices JOIN customers ON customers.id = invoices.customer_id
);

CREATE VIEW customer_balances AS
SELECT *,
       (SELECT coalesce(sum(due_cents), 0) FROM invoice_balances
        WHERE customer_id = customers.id AND status = 'open') AS due_cents
FROM customers;

INSERT INTO customers (id, name, pin, email) VALUES
  ('cus_1', 'Amber Kiln Pottery',   '730418', 'accounts@amberkiln.example'),
  ('cus_2', 'Blue Heron Freight',   '482916', 'payables@blueheron.example'),
  ('cus_3', 'Copper Kettle Cafés',  '905273', 'office@copperkettle.example'),
  ('cus_4', 'Driftwood Print Shop', '361847', 'billing@driftwood.example'),
  ('cus_5', 'Eastgate Cycles',      '158602', 'accounts@eastgate.example'),
  ('cus_6', 'Foxglove Gardens',     '627390', 'hello@foxglove.example'),
  ('cus_7', 'Granite Peak Tools',   '814056', 'finance@granitepeak.example'),
  ('cus_8', 'Harbour Light Books',  '293765', 'orders@harbourlight.example');

-- An invoice falls due every three days, from five months ago to next month.
WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < 60)
INSERT INTO invoices (number, customer_id, description, amount_cents, due_on)
SELECT 1000 + n,
       'cus_' || (1 + n * 5 % 8),
       CASE n % 3 WHEN 0 THEN 'Monthly support' WHEN 1 THEN 'Website hosting' ELSE 'Design work' END,
       45000 + n * 37 % 61 * 7500,
       date('now', (n * 3 - 152) || ' days')
FROM series;

-- Of those that fell due, three in five were paid, and a few more by half.
INSERT INTO payments (invoice_id, amount_cents, reference, paid_on, recorded_by)
SELECT id, CASE WHEN number % 5 IN (0, 1, 3) THEN amount_cents ELSE amount_cents / 2 END,
       'TR-' || (number * 7), due_on, 'bank-import'
FROM invoices
WHERE due_on < date('now') AND (number % 5 IN (0, 1, 3) OR number % 7 = 0);
