-- Lets a test count the attempts to insert a payment, and hold them midway.
-- Sequences serve for both, since they stand outside transactions.
CREATE SEQUENCE attempts MINVALUE 0;
SELECT setval('attempts', 0);
CREATE SEQUENCE gate_closed MINVALUE 0;

CREATE FUNCTION pass_gate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM nextval('attempts');
  WHILE (SELECT last_value FROM gate_closed) = 1 LOOP
    PERFORM pg_sleep(0.01);
  END LOOP;
  RETURN NEW;
END $$;
CREATE TRIGGER gate BEFORE INSERT ON payments FOR EACH ROW EXECUTE FUNCTION pass_gate();
