"""The base of every side that is a table of a database, reached through a connection."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import ClassVar, Generic, Self, TypeVar

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.catalog import Catalog
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Since, StreamedSide
from consistencia_assets.systems.urls import address_of, connection_url

SessionT = TypeVar("SessionT")


@dataclass(frozen=True)
class DatabaseTable(StreamedSide, Generic[SessionT]):
    """A table of some database. Each database subclasses this, and `core/registry.py` lists the subclasses.

    `SessionT` is the database's own kind of open connection.
    """

    # The name of the setting that holds the URL, such as SHOP_URL.
    connection: str
    # The table's name as the user wrote it.
    table: str
    # A condition in the database's own query language.
    where: str | None = None
    # A query in that language, whose result is read in place of a table. `table` is then only its name in messages.
    query: str | None = None
    # `for_feed` sets these two. `is_copied` says that a feed is reading the table, and `since` that the feed wants
    # only the rows which are new since its last load.
    is_copied: bool = False
    since: Since | None = None
    # An open session in which every query runs, so that all see one snapshot. None gives each a session of its own.
    held_session: SessionT | None = field(default=None, compare=False, repr=False)

    # sqlglot's name for the database's SQL, or None if it cannot run a user's query.
    dialect: ClassVar[str | None] = None

    @classmethod
    @abstractmethod
    def connect(cls, url: str, label: str, settings: Settings) -> AbstractContextManager[SessionT]:
        """Opens a session that only reads. `label` says in error messages what is being read."""

    @classmethod
    @abstractmethod
    def catalog(cls, connection: str, session: SessionT) -> Catalog:
        """The database's list of its own tables, for `discover` and `doctor`."""

    @property
    def label(self) -> str:
        # A connection that is not a name may be a URL that was written in its place, with a password in it.
        return f"{self.connection}:{self.table}" if self.connection.isidentifier() else self.table

    @property
    def connection_name(self) -> str | None:
        return self.connection.upper() if self.connection.isidentifier() else None

    def for_feed(self, since: Since | None = None) -> Self:
        return replace(self, is_copied=True, since=since)

    def primary_key(self, systems: Systems) -> Sequence[str]:
        """The table's primary key or, if it has none, its first columns that are unique and never NULL."""
        if self.query is not None:
            return ()
        with self.session(systems) as session:
            catalog = self.catalog(self.connection, session)
            return next(iter(catalog.details(catalog.find_table(self.table)).keys), ())

    def address(self, systems: Systems) -> str:
        """Where the database is, without the user, the password or the options of its URL."""
        return address_of(connection_url(systems.settings, self.connection))

    @contextmanager
    def session(self, systems: Systems) -> Iterator[SessionT]:
        """A session with this table's database, which ends with the block. A failure in it names the connection."""
        url, held = connection_url(systems.settings, self.connection), self.held_session
        try:
            with self._opened(systems, url) if held is None else nullcontext(held) as session:
                yield session
        except SystemFault as error:
            error.connection = self.connection_name
            raise

    def _opened(self, systems: Systems, url: str) -> AbstractContextManager[SessionT]:
        return self.connect(url, self.label, systems.settings)
