CREATE TABLE customers (id integer);
INSERT INTO customers VALUES (1), (2);
CREATE TABLE bookings (name text);

-- Until the test drops the constraint, no server can void a receipt.
CREATE TABLE postern_receipts (
  operation_id text PRIMARY KEY,
  voided integer NOT NULL CONSTRAINT never_void CHECK (voided = 0),
  created_at timestamptz NOT NULL DEFAULT now()
);

-- The commit of the booking "cut" loses its connection. That of "held" waits until the barrier is empty.
CREATE TABLE barrier AS SELECT 1;
CREATE FUNCTION at_commit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.name = 'cut' THEN
    PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60);
  END IF;
  WHILE NEW.name = 'held' AND EXISTS (SELECT FROM barrier) LOOP
    PERFORM pg_sleep(0.05);
  END LOOP;
  RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON bookings INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION at_commit();
