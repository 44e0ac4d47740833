CREATE TABLE orders (
  id integer PRIMARY KEY,
  customer text NOT NULL,
  due_cents integer NOT NULL,
  status text NOT NULL
);
-- Nothing here is unique, so only Postern stands between a retry and a second row.
CREATE TABLE payments (
  order_id integer NOT NULL,
  cents bigint NOT NULL,
  card text,
  clerk text NOT NULL
);
INSERT INTO orders VALUES
  (1, 'Sample Bakery', 1200, 'open'),
  (2, 'Sample Garage', 56000, 'open'),
  (3, 'Sample Florist', 800, 'cancelled');
