CREATE TABLE customers (
  id integer PRIMARY KEY,
  email varchar(80) NOT NULL UNIQUE COMMENT 'Where receipts go.',
  name text NOT NULL,
  password_hash text,
  password_changed_at datetime,
  photo blob
) COMMENT 'People who buy: "${caller.subject}" # stays text';
CREATE TABLE orders (
  id integer PRIMARY KEY,
  customer_id integer NOT NULL,
  status enum('open', 'paid', 'won''t pay') NOT NULL,
  placed_at datetime NOT NULL,
  FOREIGN KEY (customer_id) REFERENCES customers (id),
  INDEX (status),
  INDEX (placed_at)
);
CREATE TABLE payments (id integer AUTO_INCREMENT PRIMARY KEY, order_id integer NOT NULL, cents integer NOT NULL, FOREIGN KEY (order_id) REFERENCES orders (id));
CREATE TABLE devices (id binary(2) PRIMARY KEY, label text);
CREATE SQL SECURITY INVOKER VIEW open_orders AS SELECT id AS order_id, status FROM orders WHERE status = 'open';

DELIMITER //
CREATE PROCEDURE pay(the_order integer, paid integer) SQL SECURITY INVOKER COMMENT 'Pay for an order.'
BEGIN
  UPDATE orders SET status = 'paid' WHERE id = the_order;
  INSERT INTO payments (order_id, cents) VALUES (the_order, paid);
END //
CREATE FUNCTION forget(device binary(2)) RETURNS integer MODIFIES SQL DATA
BEGIN DELETE FROM devices WHERE id = device; RETURN ROW_COUNT(); END //
CREATE FUNCTION `upper`(wanted enum('open', 'paid')) RETURNS integer READS SQL DATA
RETURN (SELECT count(*) FROM orders WHERE status = wanted) //
CREATE PROCEDURE last_order(OUT newest integer) SELECT max(id) INTO newest FROM orders //
DELIMITER ;

INSERT INTO devices VALUES (x'00ff', 'till');
