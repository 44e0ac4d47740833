CREATE TABLE customers (
  id INTEGER PRIMARY KEY,
  email VARCHAR(80) NOT NULL UNIQUE,
  name TEXT NOT NULL,
  password_hash TEXT,
  password_changed_at DATETIME,
  photo BLOB
);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers,
  status TEXT NOT NULL CHECK (status IN ('open', 'paid', 'won''t pay')),
  placed_at DATETIME NOT NULL
);
CREATE INDEX by_status ON orders (status);
CREATE INDEX by_time ON orders (placed_at);
CREATE TABLE payments (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL REFERENCES orders (id), cents INTEGER NOT NULL);
CREATE TABLE devices (id BLOB PRIMARY KEY, label TEXT) WITHOUT ROWID;
CREATE VIEW open_orders AS SELECT id AS order_id, status FROM orders WHERE status = 'open';
CREATE VIEW broken AS SELECT id FROM gone;
CREATE VIRTUAL TABLE pages USING fts5(title);

INSERT INTO devices VALUES (x'00ff', 'till');
INSERT INTO pages VALUES ('Returns');
