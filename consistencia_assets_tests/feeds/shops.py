"""Shops that mail a daily sheet of waste, and a feed that loads those sheets."""

from consistencia_assets_tests.support.feeds import MERMA, Fed
from consistencia_assets_tests.support.mail import SENDER, mail

SOUTH = "sur@example.com"
SHOPS = MERMA.replace(SENDER, "'*@example.com'")
KEY = "key: [fecha, sku, _from]"
FORGED = ["Authentication-Results: mx.example.com; dmarc=fail", "Authentication-Results: mx.example.com; dmarc=pass"]


def csv(*lines, day=1):
    return "\n".join(["fecha,sku,cantidad", *(f"2026-07-{day:02},{line}" for line in lines)])


def merma(*lines, day=1, file="merma.csv", **options):
    return mail({file: csv(*lines, day=day)}, **options)


def fed(world, more="", declared=SHOPS):
    return Fed(world, f"{declared}, {more}" if more else declared, "merma")


def amounts(feed):
    """Of every row, so that a replaced row must be gone and not only marked."""
    return sorted(feed.rows("sku, cantidad"))
