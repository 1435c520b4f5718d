"""Turns a connection, such as SHOP_URL, into a side or a catalog of whichever database its URL names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.registry import DATABASES, MAILBOXES, class_for, serves
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.catalog import Catalog
from consistencia_assets.systems.database import DatabaseTable
from consistencia_assets.systems.urls import connection_url


def connection_table(settings: Settings, name: str, table: str, where: str | None = None) -> DatabaseTable[Any]:
    """A table of the connection's database, as a side. It does not connect.

    A connection that is not set is reported only when the table is read, so that other comparisons can still run.
    """
    return _table_class(settings, name)(name, table, where)


def connection_query(
    settings: Settings, name: str, title: str, query: str, where: str | None = None
) -> DatabaseTable[Any]:
    """The result of a query in the connection's database, as a side. `title` names the query in messages."""
    table_class = _table_class(settings, name)
    if not table_class.dialect:
        raise Refused(f"{name.upper()} is a database that takes no query here. Name one of its tables, with a `where`.")
    return table_class(name, title, where, query)


@contextmanager
def open_catalog(settings: Settings, name: str) -> Iterator[Catalog]:
    """Connects to the connection's database, and gives its catalog until the block ends."""
    url, table_class = connection_url(settings, name), _table_class(settings, name)
    with table_class.connect(url, name.upper(), settings) as session:
        yield table_class.catalog(name.upper(), session)


def _table_class(settings: Settings, name: str) -> type[DatabaseTable[Any]]:
    """The class that the registry has for the connection's URL. It raises if the connection is a mailbox."""
    secret = settings.connections.get(name.upper())
    url = secret.get_secret_value() if secret else ""
    if serves(MAILBOXES, url):
        raise Refused(f"{name.upper()} is a mailbox, which has no tables. Load it with a feed, and compare its target.")
    table_class: type[DatabaseTable[Any]] = class_for(DATABASES, url)
    return table_class
