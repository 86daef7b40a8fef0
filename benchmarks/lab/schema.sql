CREATE TABLE products (id int PRIMARY KEY, name text NOT NULL, cents int NOT NULL);
CREATE TABLE orders (id text PRIMARY KEY, shopper int NOT NULL, cents int NOT NULL);
CREATE INDEX ON orders (shopper);
CREATE TABLE parcels (order_id text NOT NULL);
INSERT INTO products SELECT n, 'Product ' || n, 199 + n * 137 % 9000 FROM generate_series(1, 200) AS n;

-- The tables are tiny and the server is on loopback. Each view waits once in a query, as a disk and a network would.
CREATE VIEW product_details AS SELECT * FROM products WHERE (SELECT pg_sleep(0.03)) IS NOT NULL;
CREATE VIEW prices AS SELECT id, cents FROM products WHERE (SELECT pg_sleep(0.006)) IS NOT NULL;
CREATE VIEW order_lines AS SELECT id, id AS product FROM products WHERE (SELECT pg_sleep(0.006)) IS NOT NULL;
