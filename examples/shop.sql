-- Makes a made-up shop in the schema `shop` of a PostgreSQL database, for docs/tutorials/feeds.md.
-- It fails, and changes nothing, if the database has a schema of that name already.
BEGIN;
CREATE SCHEMA shop;
CREATE TABLE shop.restaurants (id integer PRIMARY KEY, name text NOT NULL);
CREATE TABLE shop.orders (
    id integer PRIMARY KEY,
    restaurant_id integer NOT NULL REFERENCES shop.restaurants,
    status text NOT NULL,
    total numeric(10, 2) NOT NULL,
    updated_at timestamptz NOT NULL
);
INSERT INTO shop.restaurants VALUES (1, 'Café Luna'), (2, 'Cocina Norte'), (3, 'Horno Sur');
INSERT INTO shop.orders
SELECT n, 1 + n % 3, 'paid', 50 + n % 200, timestamptz '2026-07-01 00:00Z' + n * interval '1 minute'
FROM generate_series(1, 1000) AS n;
COMMIT;
