"""A session with Cassandra, which reads pages of raw values at the URL's consistency level."""

import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from consistencia_assets.core.errors import Refused, SystemFault, TooFewReplicas
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.threads import StepResult, run_on_threads
from consistencia_assets.systems.cassandra.url import Url, parse_url

# Each value is the bytes that the server sent. `values.decode` interprets them.
Row = tuple[bytes | None, ...]

# Pages should have about PAGE_BYTES, but their size is asked for in rows. So the first page is small, and shows how
# large a row is.
PAGE_BYTES = 4_000_000
FIRST_PAGE_ROWS, MOST_PAGE_ROWS = 100, 5000


@dataclass
class _Link:
    """A session of the driver, and the queries that were prepared in it for reading pages."""

    session: Any
    statements: dict[str, Any] = field(default_factory=dict)


class Session(ExitStack):
    """An open connection to a cluster, which ends with the `with` block. Threads may share it."""

    def __init__(self, url: Url, label: str, settings: Settings) -> None:
        super().__init__()
        self.url, self.label, self._settings = url, label, settings
        # `_level` is the consistency level of a read, which says how many replicas must answer. At `strictest_level`,
        # a read sees every write, whatever level the write was made at.
        self._level, self.strictest_level = url.consistency, "ALL"
        # The name of the class by which the cluster assigns rows to nodes. It is known once the session is open.
        self.partitioner = ""
        # None until the session is open, and again after a host was lost, so that the next request connects anew.
        self._link: _Link | None = None
        self._link_lock = threading.Lock()

    @retry_transient
    def open(self) -> None:
        """Connects to the cluster, with retries."""
        with self._translating_errors("Cannot connect to Cassandra for", self._level):
            self._link = self._new_link()

    @retry_transient
    def prepare(self, cql: str) -> Any:
        """The driver's prepared statement for the query, which has the types of its result."""
        with self._live_link(self._level) as link:
            return link.session.prepare(cql)

    def pages(
        self, cql: str, bindings: Iterable[Sequence[object]], at_once: int = 1, level: str | None = None
    ) -> Generator[list[Row], None, None]:
        """Streams every page of the query for each of the bindings, in no order, or raises after the last that arrived.

        `at_once` is how many requests may be under way together. `level` replaces the URL's consistency level.
        """
        from cassandra import ConsistencyLevel

        read_at = level or self._level

        # The same request again gives the same page, from any node, so a retry neither skips nor repeats a row.
        @retry_transient
        def page(
            values: Sequence[object], size: int = FIRST_PAGE_ROWS, state: bytes | None = None
        ) -> StepResult[list[Row]]:
            """Fetches up to `size` rows from the server's paging `state` on, and schedules the next page."""
            with self._live_link(read_at) as link:
                if cql not in link.statements:
                    link.statements[cql] = link.session.prepare(cql)
                bound = link.statements[cql].bind(values)
                bound.fetch_size, bound.consistency_level = size, ConsistencyLevel.name_to_value[read_at]
                result = link.session.execute(bound, paging_state=state)
            rows = result.current_rows
            # A page may be short, or empty, and still not be the last.
            if not result.has_more_pages:
                return StepResult(rows)
            return StepResult(rows, [partial(page, values, _next_size(rows) if rows else size, result.paging_state)])

        return run_on_threads((partial(page, values) for values in bindings), at_once)

    def rows(self, cql: str, *values: object) -> list[Row]:
        """The result of a query that is small enough to hold in memory."""
        return [row for page in self.pages(cql, [values]) for row in page]

    def _new_link(self) -> _Link:
        """Connects with a new session of the driver, and learns the cluster's partitioner and consistency levels."""
        from consistencia_assets.systems.cassandra.driver import BytesHandler, new_cluster

        with ExitStack() as stack:
            cluster = new_cluster(self.url)
            stack.callback(cluster.shutdown)
            try:
                session = cluster.connect()
            except Exception:
                self._require_datacenter(cluster.metadata.all_hosts())
                raise
            session.client_protocol_handler = BytesHandler
            self.partitioner = cluster.metadata.partitioner or ""
            if cluster.metadata.cluster_name == "Amazon Keyspaces":
                # Keyspaces has neither QUORUM nor ALL. It makes every write at LOCAL_QUORUM, so a read at that level
                # sees every write.
                self._level = self.strictest_level = "LOCAL_QUORUM"
            self.push(stack.pop_all())
        return _Link(session)

    @contextmanager
    def _live_link(self, level: str) -> Iterator[_Link]:
        """Gives the driver's session, which is a new one after a host was lost.

        The driver forgets each host of the URL that the cluster knows by another address, as it does behind a tunnel.
        Only a new session tries those hosts again. The old one stays open, since other threads may be waiting on it.
        """
        from consistencia_assets.systems.cassandra.errors import is_host_lost

        with self._translating_errors("Cassandra failed to read", level):
            with self._link_lock:
                link = self._link = self._link or self._new_link()
            try:
                yield link
            except Exception as error:
                with self._link_lock:
                    if is_host_lost(error) and self._link is link:
                        self._link = None
                raise

    def _require_datacenter(self, hosts: Iterable[Any]) -> None:
        """After a failure to connect, raises a clearer error if none of the URL's hosts is in the URL's datacenter."""
        found = {host.datacenter for host in hosts if (host.endpoint.address, host.endpoint.port) in self.url.hosts}
        if self.url.datacenter and self.url.datacenter not in found and (others := sorted(found - {None})):
            theirs = foreign(", ".join(others), "another datacenter")
            raise Refused(f"The hosts of {self.label} are in {theirs}, and not in the URL's datacenter.")

    @contextmanager
    def _translating_errors(self, what: str, level: str) -> Iterator[None]:
        """Raises the driver's errors as ours.

        `what` starts the message, and `level` is the request's consistency level.
        """
        from cassandra import DriverException
        from cassandra.cluster import NoHostAvailable
        from cassandra.connection import ConnectionException
        from cassandra.protocol import ErrorMessage

        from consistencia_assets.systems.cassandra.errors import explain, lacks_replicas

        try:
            yield
        except (DriverException, NoHostAvailable, ConnectionException, ErrorMessage, OSError) as error:
            cause, is_transient = explain(error, self.url, level, self._settings)
            if lacks_replicas(error):
                raise TooFewReplicas("cassandra", f"{what} {self.label}: {cause}.", transient=is_transient) from None
            raise SystemFault("cassandra", f"{what} {self.label}: {cause}.", transient=is_transient) from None


def connect(url: str, label: str, settings: Settings) -> Session:
    """Opens a session with the cluster at the URL. `label` says in error messages what is being read."""
    try:
        import cassandra  # noqa: F401
    except ImportError:
        raise Refused(f"{label} needs Cassandra's driver. Run: pip install 'consistencia[cassandra]'") from None
    session = Session(parse_url(url, label), label, settings)
    session.open()
    return session


def size_of(rows: Iterable[Row]) -> int:
    """The number of bytes in the values of the rows."""
    return sum(map(len, filter(None, chain.from_iterable(rows))))


def _next_size(rows: Sequence[Row]) -> int:
    """How many rows like these make a page of PAGE_BYTES."""
    return max(1, min(MOST_PAGE_ROWS, PAGE_BYTES * len(rows) // (size_of(rows) + 1)))
