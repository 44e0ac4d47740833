CREATE TYPE order_status AS ENUM ('open', 'paid', 'won''t pay');
CREATE DOMAIN checked_status AS order_status;
CREATE TABLE customers (
  id serial PRIMARY KEY,
  email varchar(80) NOT NULL UNIQUE,
  name text NOT NULL,
  password_hash text,
  password_changed_at timestamptz,
  photo bytea
);
COMMENT ON TABLE customers IS 'People who buy: "${caller.subject}" # stays text';
COMMENT ON COLUMN customers.email IS 'Where receipts go.';
CREATE INDEX by_lower_name ON customers (lower(name));
CREATE TABLE orders (
  id integer PRIMARY KEY,
  customer_id integer NOT NULL REFERENCES customers,
  status order_status NOT NULL,
  checked checked_status,
  placed_at timestamp NOT NULL,
  tags text[] NOT NULL DEFAULT '{}',
  extra jsonb
);
CREATE INDEX ON orders (status);
CREATE INDEX ON orders (checked);
CREATE INDEX ON orders (placed_at);
CREATE INDEX ON orders USING gin (tags);
CREATE INDEX ON orders USING gin (extra);
CREATE UNIQUE INDEX ON orders (customer_id) WHERE status = 'open';
CREATE TABLE payments (id serial PRIMARY KEY, order_id integer NOT NULL REFERENCES orders, cents integer NOT NULL);
CREATE TABLE devices (id bytea PRIMARY KEY, label text);
CREATE VIEW open_orders AS SELECT id AS order_id, status, extra FROM orders WHERE status = 'open';

CREATE SCHEMA history;
CREATE TABLE history.events (at date NOT NULL, what text) PARTITION BY RANGE (at);
CREATE TABLE history.all_events PARTITION OF history.events DEFAULT;
CREATE FUNCTION log_payment() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO history.events VALUES ('2026-03-01', 'paid'); RETURN NEW; END $$;
CREATE TRIGGER logged AFTER INSERT ON payments FOR EACH ROW EXECUTE FUNCTION log_payment();

CREATE FUNCTION pay(order_id integer, cents integer DEFAULT 100) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE made integer;
BEGIN
  -- This does not DELETE FROM customers.
  UPDATE orders SET status = 'paid' WHERE id = pay.order_id;
  INSERT INTO payments (order_id, cents) VALUES (pay.order_id, pay.cents) RETURNING id INTO made;
  RETURN made;
END $$;
COMMENT ON FUNCTION pay IS 'Pay for an order.';
CREATE PROCEDURE tag(IN id integer, INOUT tags text[], OUT token text) LANGUAGE sql AS $$
  UPDATE orders SET tags = tags || $2 WHERE id = $1 RETURNING tags, 'hidden-value' $$;
CREATE FUNCTION forget(VARIADIC ids bytea[]) RETURNS SETOF text LANGUAGE sql SECURITY DEFINER AS $$
  DELETE FROM devices WHERE id = ANY (ids) RETURNING label $$;
REVOKE EXECUTE ON FUNCTION forget FROM PUBLIC;
CREATE FUNCTION touch() RETURNS void LANGUAGE sql BEGIN ATOMIC UPDATE devices SET label = label || '!'; END;
CREATE FUNCTION count_orders(order_status) RETURNS bigint LANGUAGE sql STABLE AS 'SELECT count(*) FROM orders WHERE status = $1';
CREATE FUNCTION newest_customers() RETURNS SETOF customers LANGUAGE sql STABLE AS 'SELECT * FROM customers ORDER BY id DESC';
CREATE FUNCTION halves(n smallint, OUT low integer, OUT integer) LANGUAGE sql IMMUTABLE AS 'SELECT n / 2, n - n / 2';
CREATE FUNCTION twice(n integer) RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 2 * n';
CREATE FUNCTION twice(n char) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT n || n';
CREATE FUNCTION same(anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE AS 'SELECT $1';

INSERT INTO devices VALUES ('\x00ff', 'till');
