CREATE TABLE customers (id int PRIMARY KEY, email text, postcode text);
INSERT INTO customers VALUES (1, 'one@example.com', 'A1'), (2, 'two@example.com', 'B2');

CREATE TABLE payments (id int PRIMARY KEY, customer int, cents int);
INSERT INTO payments SELECT id, 1, 20000 FROM generate_series(1, 9) id;
INSERT INTO payments VALUES (10, 1, 100), (11, 1, 900000), (20, 2, 100);

-- It has no key, so that a second effect shows.
CREATE TABLE effects (kind text, customer int, cents int, memo text);

-- A preview of the payment that `paused` names waits, with its snapshot taken.
-- Its refund waits under that number plus 100.
-- A sequence is the one thing that it can see change meanwhile.
CREATE SEQUENCE paused MINVALUE 0;
CREATE FUNCTION pause(payment int) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  WHILE (SELECT last_value FROM paused) = payment LOOP
    PERFORM pg_sleep(0.05);
  END LOOP;
  RETURN true;
END $$;
