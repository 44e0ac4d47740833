CREATE TABLE invoices (
  id integer PRIMARY KEY,
  customer text NOT NULL,
  due_on date NOT NULL,
  due_cents bigint NOT NULL CONSTRAINT not_overpaid CHECK (due_cents >= 0)
);
CREATE TABLE payments (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  invoice_id integer NOT NULL REFERENCES invoices,
  cents bigint NOT NULL,
  clerk text NOT NULL
);
INSERT INTO invoices VALUES
  (1, 'Sample Bakery', current_date - 45, 12000),
  (2, 'Sample Garage', current_date - 5, 56000),
  (3, 'Sample Florist', current_date + 20, 800);

-- Each login can do what its tools need, and no more.
REVOKE CREATE ON SCHEMA public FROM PUBLIC;

CREATE ROLE billing_reporter LOGIN PASSWORD 'change-me';
GRANT SELECT ON invoices TO billing_reporter;

CREATE ROLE billing_cashier LOGIN PASSWORD 'change-me-too';
GRANT SELECT (id, due_cents), UPDATE (due_cents) ON invoices TO billing_cashier;
GRANT SELECT (id), INSERT ON payments TO billing_cashier;
