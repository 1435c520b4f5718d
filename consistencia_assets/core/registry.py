"""The registry: which class serves a connection, by the scheme of its URL.

To add a database, write its `DatabaseTable` in a new folder of `systems/`, and add one line to DATABASES. All else that
the product knows of the database comes from that class.

The classes are named as text, so that a command imports only the systems that it reads. That also lets the registry lie
here, below the settings, which recognize a connection by its scheme.
"""

import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

# From a regular expression for the scheme, to a `module:Class` within `systems/`.
DATABASES = {
    r"postgres(ql)?(\+\w+)?": "postgres.side:PostgresTable",
    r"(mysql|mariadb)(\+\w+)?": "mysql.side:MySqlTable",
    r"cassandra": "cassandra.side:CassandraTable",
}
MAILBOXES = {
    r"imaps?": "mail.imap:Imap",
    r"gmail": "mail.gmail:Gmail",
}


def is_connection_url(text: str) -> bool:
    """Whether the text is the URL of a database or a mailbox that the product can read."""
    return serves(DATABASES, text) or serves(MAILBOXES, text)


def serves(registry: Mapping[str, str], url: str) -> bool:
    """Whether the registry has a class for the URL's scheme. This imports nothing."""
    return _entry_for(registry, url) is not None


def class_for(registry: Mapping[str, str], url: str) -> Any:
    """Imports and returns the class for the URL's scheme.

    Any other text gets the registry's first class, which says what a URL should look like when it is used.
    """
    module, _, name = (_entry_for(registry, url) or next(iter(registry.values()))).partition(":")
    return getattr(import_module(f"consistencia_assets.systems.{module}"), name)


def _entry_for(registry: Mapping[str, str], url: str) -> str | None:
    return next((entry for scheme, entry in registry.items() if re.match(rf"\s*(?:{scheme})://", url)), None)
