"""A `connection` is the name of a setting that holds a URL, so that no secret is in a file or a command line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.catalog import Catalog
from consistencia_assets.systems.side import Side


def connection_table(settings: Settings, name: str, table: str, where: str | None = None) -> Side:
    """The side for the URL's scheme. A setting that is not there is reported when the table is read."""
    if _database_scheme(settings, name) == "cassandra":
        from consistencia_assets.systems.cassandra.side import CassandraTable

        return CassandraTable(name, table, where)
    from consistencia_assets.systems.postgres.side import PostgresTable

    return PostgresTable(name, table, where)


@contextmanager
def open_catalog(settings: Settings, name: str) -> Iterator[Catalog]:
    url, name = connection_url(settings, name), name.upper()
    if _database_scheme(settings, name) == "cassandra":
        from consistencia_assets.systems.cassandra import session as cassandra
        from consistencia_assets.systems.cassandra.catalog import CassandraCatalog

        with cassandra.connect(url, name, settings) as cluster:
            yield CassandraCatalog(name, cluster)
    else:
        from consistencia_assets.systems.postgres import client as postgres
        from consistencia_assets.systems.postgres.catalog import PostgresCatalog

        with postgres.connect(url, name, settings) as session:
            yield PostgresCatalog(name, session)


def _database_scheme(settings: Settings, name: str) -> str | None:
    url = settings.connections.get(name.upper())
    scheme = url.get_secret_value().partition("://")[0] if url else None
    if scheme in ("imap", "imaps", "gmail"):
        raise Refused(f"{name.upper()} is a mailbox, which has no tables. Load it with a feed, and compare its target.")
    return scheme


def address_of(url: str) -> str:
    """The hosts, the ports and the path, which stay as they are when a password or an option changes."""
    return url.partition("://")[2].partition("?")[0].rpartition("@")[2]


def connection_url(settings: Settings, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refused("A connection is the name of a setting that holds a URL, such as SHOP_URL, and not the URL.")
    if (url := settings.connections.get(name.upper())) is None:
        raise Refused(f"{name.upper()} is not set to a URL such as postgresql://user:password@host/database.")
    return url.get_secret_value()
