CREATE TABLE parts (
  sku varchar(20) PRIMARY KEY,
  name varchar(100) NOT NULL,
  price decimal(10, 2) NOT NULL,
  in_stock integer NOT NULL,
  CONSTRAINT enough_stock CHECK (in_stock >= 0)
) ENGINE = InnoDB;
CREATE TABLE reservations (
  id bigint AUTO_INCREMENT PRIMARY KEY,
  sku varchar(20) NOT NULL,
  quantity integer NOT NULL,
  picker varchar(255) NOT NULL,
  FOREIGN KEY (sku) REFERENCES parts (sku)
) ENGINE = InnoDB;
INSERT INTO parts VALUES
  ('B-8', 'Bolt, 8 mm', 0.35, 400),
  ('B-12', 'Bolt, 12 mm', 0.65, 25),
  ('H-1', 'Hinge', 4.95, 12);

-- Each login can do what its tools need, and no more.
CREATE USER warehouse_viewer IDENTIFIED BY 'change-me';
GRANT SELECT ON parts TO warehouse_viewer;

CREATE USER warehouse_picker IDENTIFIED BY 'change-me-too';
GRANT SELECT (sku, in_stock), UPDATE (in_stock) ON parts TO warehouse_picker;
GRANT INSERT ON reservations TO warehouse_picker;
