"""Writes app.sqlite and migrated.duckdb into the working folder: a made-up database, and a faulty migration of it."""

import sqlite3
from contextlib import closing

import duckdb

TABLES = """
    DROP TABLE IF EXISTS customers; DROP TABLE IF EXISTS orders; DROP TABLE IF EXISTS coupons;
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT);
    INSERT INTO customers VALUES (1, 'Shop One'), (2, 'Shop Two');
    CREATE TABLE orders (id INTEGER PRIMARY KEY, sold TIMESTAMP);
    INSERT INTO orders VALUES (1, '2026-07-01 10:00:00'), (2, '2026-07-01 18:30:00'), (3, '2026-07-02 09:15:00');
"""

with closing(sqlite3.connect("app.sqlite")) as old:
    old.executescript(f"{TABLES} CREATE TABLE coupons (code TEXT PRIMARY KEY)")
with duckdb.connect("migrated.duckdb") as new:
    new.execute(f"{TABLES} UPDATE orders SET sold = sold - INTERVAL 6 HOUR")
