"""A session with Cassandra, which reads pages at the URL's consistency level."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from typing import Any

from consistencia_assets.connectors.cassandra.url import Url, parse_url
from consistencia_assets.connectors.retrying import retry_transient
from consistencia_assets.connectors.side_by_side import Done, side_by_side
from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.settings import Settings

Row = tuple[bytes | None, ...]

# A page is asked for in rows, so the first is small and shows how many make this many bytes.
PAGE_BYTES = 4_000_000
FIRST_PAGE_ROWS, MOST_PAGE_ROWS = 100, 5000


class Session(ExitStack):
    """It ends with the block."""

    def __init__(self, url: Url, label: str, settings: Settings) -> None:
        super().__init__()
        self.url, self.label, self._settings = url, label, settings

    @retry_transient
    def open(self) -> None:
        from consistencia_assets.connectors.cassandra.driver import BytesHandler, new_cluster

        with self._as_faults("Cannot connect to Cassandra for"), ExitStack() as stack:
            cluster = new_cluster(self.url)
            stack.callback(cluster.shutdown)
            try:
                self._session = cluster.connect()
            except Exception:
                self._require_datacenter(cluster.metadata.all_hosts())
                raise
            self._session.client_protocol_handler = BytesHandler
            self.partitioner: str = cluster.metadata.partitioner or ""
            self.push(stack.pop_all())

    @retry_transient
    def prepare(self, cql: str) -> Any:
        with self._as_faults("Cassandra failed to read"):
            return self._session.prepare(cql)

    def pages(
        self, cql: str, bindings: Iterable[Sequence[object]], at_once: int = 1
    ) -> Generator[list[Row], None, None]:
        """Every page of the query for each of the bindings, in no order, or it raises after the last that came."""
        statement = self.prepare(cql)

        # The same request again gives the same page, so a retry neither skips nor repeats a row.
        @retry_transient
        def page(values: Sequence[object], size: int = FIRST_PAGE_ROWS, state: bytes | None = None) -> Done[list[Row]]:
            with self._as_faults("Cassandra failed to read"):
                bound = statement.bind(values)
                bound.fetch_size = size
                result = self._session.execute(bound, paging_state=state)
            rows = result.current_rows
            # A page may be short, or empty, and still not be the last.
            if not result.has_more_pages:
                return Done(rows)
            return Done(rows, [partial(page, values, _next_size(rows) if rows else size, result.paging_state)])

        return side_by_side((partial(page, values) for values in bindings), at_once)

    def rows(self, cql: str, *values: object) -> list[Row]:
        return [row for page in self.pages(cql, [values]) for row in page]

    def _require_datacenter(self, hosts: Iterable[Any]) -> None:
        found = {host.datacenter for host in hosts if (host.endpoint.address, host.endpoint.port) in self.url.hosts}
        if self.url.datacenter and self.url.datacenter not in found and (others := sorted(found - {None})):
            theirs = foreign(", ".join(others), "another datacenter")
            raise Refused(f"The hosts of {self.label} are in {theirs}, and not in the URL's datacenter.")

    @contextmanager
    def _as_faults(self, what: str) -> Iterator[None]:
        from cassandra import DriverException
        from cassandra.cluster import NoHostAvailable
        from cassandra.connection import ConnectionException
        from cassandra.protocol import ErrorMessage

        from consistencia_assets.connectors.cassandra.faults import explain

        try:
            yield
        except (DriverException, NoHostAvailable, ConnectionException, ErrorMessage, OSError) as error:
            cause, is_transient = explain(error, self.url, self._settings)
            raise SystemFault("cassandra", f"{what} {self.label}: {cause}.", transient=is_transient) from None


def connect(url: str, label: str, settings: Settings) -> Session:
    """`label` says in messages what is being read."""
    try:
        import cassandra  # noqa: F401
    except ImportError:
        raise Refused(f"{label} needs Cassandra's driver. Run: pip install 'consistencia[cassandra]'") from None
    session = Session(parse_url(url, label), label, settings)
    session.open()
    return session


def size_of(rows: Iterable[Row]) -> int:
    return sum(map(len, filter(None, chain.from_iterable(rows))))


def _next_size(rows: Sequence[Row]) -> int:
    return max(1, min(MOST_PAGE_ROWS, PAGE_BYTES * len(rows) // (size_of(rows) + 1)))
