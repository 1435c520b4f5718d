"""The made-up marketplace: what it does to its database, and what its kitchens send by mail."""

import shutil
from datetime import date, timedelta
from pathlib import Path

import duckdb
import openpyxl

from consistencia_assets.demo.shop.stand_ins import DATABASE, MAILBOX

_RESTAURANTS = 40
_TABLES = f"""
CREATE TABLE restaurants AS
SELECT id, ['Taquería', 'Fonda', 'Marisquería', 'Panadería'][1 + id % 4] || ' ' || id AS name
FROM generate_series(1, {_RESTAURANTS}) AS ids(id);
CREATE TABLE orders (id BIGINT, restaurant_id BIGINT, status VARCHAR, total DECIMAL(10, 2), updated_at TIMESTAMPTZ);
"""
# Inserts $count orders with the next ids. They are a second apart, and the last was updated $ago minutes ago.
# The arithmetic on `id` only makes the totals vary.
_NEW_ORDERS = f"""
INSERT INTO orders
SELECT id, 1 + id % {_RESTAURANTS}, 'delivered', 80 + id * 37 % 50000 / 100,
    now() - to_minutes($ago) - to_seconds($count - n)
FROM (SELECT n, n + (SELECT coalesce(max(id), 0) FROM orders) AS id FROM generate_series(1, $count) AS numbers(n))
"""
_OLDEST_DELIVERED = "id IN (SELECT id FROM orders WHERE status = 'delivered' ORDER BY id LIMIT $count)"


class Marketplace:
    """The marketplace's database and mailbox, which it creates in `home`.

    Each method that changes the orders returns the number of rows that it changed.
    """

    def __init__(self, home: Path) -> None:
        self._database, self._mailbox = home / DATABASE, home / MAILBOX
        self._mailbox.mkdir()
        self._execute(_TABLES)

    def take_orders(self, count: int, minutes_ago: int) -> int:
        return self._execute(_NEW_ORDERS, count=count, ago=minutes_ago)

    def refund_by_hand(self, count: int) -> int:
        """Refunds the oldest orders and leaves `updated_at` as it was, so that no load sees the change."""
        return self._execute(f"UPDATE orders SET status = 'refunded' WHERE {_OLDEST_DELIVERED}", count=count)

    def delete_orders(self, count: int) -> int:
        return self._execute(f"DELETE FROM orders WHERE {_OLDEST_DELIVERED}", count=count)

    def add_cuisine(self) -> None:
        """Adds a column to the restaurants."""
        self._execute("ALTER TABLE restaurants ADD COLUMN cuisine VARCHAR DEFAULT 'Mexican'")

    def mail_waste(self, days_ago: int, *, with_a_bad_row: bool = False) -> Path:
        """Mails a spreadsheet of each restaurant's waste on that day, and returns the path of the attachment."""
        day, book = date.today() - timedelta(days=days_ago), openpyxl.Workbook()  # noqa: DTZ011
        sheet = book.worksheets[0]
        sheet.append(["Day", "Restaurant id", "Kilos"])
        for restaurant in range(1, _RESTAURANTS + 1):
            sheet.append([day, restaurant, "a lot" if with_a_bad_row and restaurant == 7 else restaurant % 9 + 0.5])
        book.save(path := self._new_mail() / f"waste {day}.xlsx")
        return path

    def mail_again(self, file: Path) -> None:
        shutil.copy(file, self._new_mail())

    def _new_mail(self) -> Path:
        """Makes the folder of a new mail, for its attachments."""
        (folder := self._mailbox / f"mail-{len(list(self._mailbox.iterdir())) + 1}").mkdir()
        return folder

    def _execute(self, sql: str, **values: int) -> int:
        """Runs the SQL, and returns the number of rows that it changed."""
        with duckdb.connect(self._database) as database:
            return sum(count for (count,) in database.execute(sql, values).fetchall())
