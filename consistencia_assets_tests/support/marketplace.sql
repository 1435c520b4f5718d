-- The 25 tables of a made-up food marketplace, with what else such a schema usually has.
CREATE TYPE order_status AS ENUM ('open', 'paid');
CREATE TABLE cities (id serial PRIMARY KEY, name text);
CREATE TABLE zones (id serial PRIMARY KEY, city_id int REFERENCES cities, area polygon);
CREATE TABLE users (
    id uuid PRIMARY KEY, name text, email text, email_verified bool, password_hash text,
    password_changed_at timestamptz, updated_at timestamptz
);
CREATE TABLE addresses (id serial PRIMARY KEY, user_id uuid REFERENCES users, street text, zip_code char(5));
CREATE TABLE sessions (token text PRIMARY KEY, user_id uuid REFERENCES users, ip inet, created_at timestamp);
CREATE TABLE restaurants (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text, zone_id int REFERENCES zones, manager_id int,
    updated_at timestamptz
);
CREATE TABLE employees (
    id serial PRIMARY KEY, restaurant_id int REFERENCES restaurants, boss_id int REFERENCES employees, salary money
);
ALTER TABLE restaurants ADD FOREIGN KEY (manager_id) REFERENCES employees;
CREATE TABLE categories (id serial PRIMARY KEY, parent_id int REFERENCES categories, name text);
CREATE TABLE items (id serial PRIMARY KEY, category_id int REFERENCES categories, tags text[], "updatedAt" timestamptz);
CREATE TABLE prices (item_id int REFERENCES items, since date, price numeric(10,2), PRIMARY KEY (item_id, since));
CREATE TABLE orders (
    id bigserial PRIMARY KEY, user_id uuid REFERENCES users, status order_status, created_at timestamptz,
    updated_at timestamptz
) PARTITION BY RANGE (id);
CREATE TABLE orders_low PARTITION OF orders FOR VALUES FROM (0) TO (1000);
CREATE TABLE orders_high PARTITION OF orders DEFAULT;
CREATE TABLE order_lines (
    order_id bigint REFERENCES orders, line int, item_id int, since date, PRIMARY KEY (order_id, line),
    FOREIGN KEY (item_id, since) REFERENCES prices
);
CREATE TABLE payments (id uuid PRIMARY KEY, order_id bigint REFERENCES orders, card_number text, modified timestamp);
CREATE TABLE refunds (id serial PRIMARY KEY, payment_id uuid REFERENCES payments, amount numeric);
CREATE TABLE repartidores (
    id serial PRIMARY KEY, nombre text, "teléfono" text, curp text, "contraseña" text, clave_zona text,
    fecha_actualizacion timestamp
);
CREATE TABLE deliveries (order_id bigint PRIMARY KEY REFERENCES orders, courier int REFERENCES repartidores, took interval);
CREATE TABLE reviews (id serial PRIMARY KEY, order_id bigint REFERENCES orders, stars smallint);
CREATE TABLE coupons (code text NOT NULL, campaign text UNIQUE, percent real);
CREATE UNIQUE INDEX ON coupons (code) INCLUDE (percent);
CREATE TABLE redemptions (code text REFERENCES coupons (code), order_id bigint REFERENCES orders, PRIMARY KEY (code, order_id));
CREATE TABLE audit_log (at timestamptz, actor text NOT NULL, detail jsonb);
CREATE UNIQUE INDEX ON audit_log (actor) WHERE at IS NULL;
CREATE UNIQUE INDEX ON audit_log (actor, (detail ->> 'request'));
CREATE TABLE config (key text PRIMARY KEY, value jsonb);
CREATE TABLE "Facturación 2026" (folio int PRIMARY KEY, "total ($)" numeric(12,2), rfc text);
CREATE TABLE "MenuPhotos" (id serial PRIMARY KEY, "itemId" int REFERENCES items, photo bytea);
CREATE TABLE opening_hours (restaurant_id int REFERENCES restaurants, day int, opens time, PRIMARY KEY (restaurant_id, day));
CREATE TABLE schema_migrations (version text PRIMARY KEY);
CREATE VIEW paid_orders AS SELECT * FROM orders WHERE status = 'paid';

INSERT INTO cities VALUES (1, 'Puebla');
INSERT INTO zones VALUES (1, 1, '((0,0),(1,1),(1,0))');
INSERT INTO users VALUES ('00000000-0000-4000-8000-000000000001', 'Ana', 'ana@example.com', TRUE, 'x', NULL, '2026-07-01Z');
INSERT INTO restaurants (name, zone_id) VALUES ('La Esquina', 1);
INSERT INTO employees VALUES (1, 1, NULL, 100), (2, 1, 1, 90);
UPDATE restaurants SET manager_id = 1;
INSERT INTO orders SELECT n, id, 'paid', '2026-07-01Z', '2026-07-02Z' FROM users, unnest(ARRAY[1, 2000]) AS n;
INSERT INTO reviews VALUES (1, 2000, 5);
INSERT INTO audit_log VALUES ('2026-07-01Z', 'ana', '{}'), ('2026-07-01Z', 'ana', '{}');
INSERT INTO "Facturación 2026" VALUES (1, 10.50, 'AAA010101AA1');
