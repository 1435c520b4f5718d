"""The connection to Elasticsearch. It turns the client's errors into ours, and checks that a reply is complete.

Settings and stored records call Elasticsearch `elk`.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.loopback import is_loopback
from consistencia_assets.core.redaction import basic_token
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings

# The client takes a quarter of a second to import, so only a command that reaches the cluster does.
if TYPE_CHECKING:
    import elastic_transport
    from elasticsearch import Elasticsearch
    from elasticsearch.serializer import JsonSerializer

# How many requests may be under way at once.
CONNECTIONS = 4
# The most hits that a server returns in one reply, unless an index sets another limit.
MOST_HITS = 10_000
# A number of shards is quoted in an error only if it has this shape.
_COUNT = "[0-9]{1,6}"

Json = dict[str, Any]
T = TypeVar("T")

# What to tell the user, by the HTTP status of the reply.
_REMEDIES = {
    401: "Check ELK_USERNAME and ELK_PASSWORD, or ELK_API_KEY.",
    403: "The user lacks a privilege on the indices: read, view_index_metadata or, to reindex, create_doc.",
}


class Forbidden(SystemFault):
    """The user lacks a privilege."""


class Cluster:
    """The cluster at ELK_HOST. It connects on first use. `node_class` replaces the HTTP layer, as the demo does."""

    def __init__(self, settings: Settings, node_class: type[elastic_transport.BaseNode] | None = None) -> None:
        import elastic_transport
        from elasticsearch.serializer import OrjsonSerializer

        self.patterns = settings.elk_indices.split(",")
        self._settings = settings
        self._node_class = node_class or elastic_transport.Urllib3HttpNode
        self._serializer: JsonSerializer = OrjsonSerializer()

    @cached_property
    def keeping_digits(self) -> Cluster:
        """The same cluster, whose replies keep each float as its text, a `Digits`. Such replies are slower to parse."""
        from consistencia_assets.systems.elasticsearch.serializers import KeepingDigits

        return self._with_serializer(KeepingDigits())

    @cached_property
    def unparsed(self) -> Cluster:
        """The same cluster, whose replies are left as bytes."""
        from consistencia_assets.systems.elasticsearch.serializers import Unparsed

        return self._with_serializer(Unparsed())

    @retry_transient
    def call(self, request: Callable[[Elasticsearch], T]) -> T:
        """Makes a request, and repeats it after a transient failure. The request must be safe to repeat."""
        return self.call_once(request)

    def call_once(self, request: Callable[[Elasticsearch], T]) -> T:
        """Makes a request once. A failure is raised as a SystemFault that says whether another try may succeed."""
        import elastic_transport
        from elasticsearch import ApiError, UnsupportedProductError

        try:
            return request(self._client)
        except UnsupportedProductError:
            raise self._error("does not answer as Elasticsearch does. Check ELK_HOST.") from None
        except ApiError as error:
            status = error.status_code
            reported = self._settings.redact(_reported_reason(error.body))[:500]
            error_type = error_code(reported.partition(":")[0], "[a-z_]{1,50}_exception") or "It named no type of error"
            reason = _REMEDIES.get(status) or foreign(reported, error_type)
            # A point in time that has expired is a 404, and the next listing opens another.
            transient = status == 429 or status >= 500 or "search_context_missing" in reported
            kind = Forbidden if status == 403 else SystemFault
            raise self._error(f"answered {status:d}. {reason}", transient=transient, kind=kind) from None
        except elastic_transport.TlsError as error:
            raise self._error(f"failed TLS: {_root_cause(error)}. Check ELK_HOST and ELK_CA_CERTS.") from None
        except elastic_transport.SerializationError:
            raise self._error("sent a reply that is cut off or is not JSON.", transient=True) from None
        except elastic_transport.TransportError as error:
            raise self._error(f"cannot be reached: {_root_cause(error)}. Check ELK_HOST.", transient=True) from None

    def search(self, parse: Callable[[Any], Json] | None = None, **request: Any) -> Json:
        """Runs a search and returns its reply, or raises unless every shard answered in time.

        `parse` replaces the client's parser. It is given the bytes of the reply, and must itself call
        `require_complete`.
        """
        return self._reply(lambda es: es.search(allow_partial_search_results=False, **request), parse)

    def scroll(self, parse: Callable[[Any], Json] | None = None, **request: Any) -> Json:
        """Returns the next page of a scroll. It checks the reply, and takes `parse`, as `search` does."""
        return self._reply(lambda es: es.scroll(**request), parse)

    def close(self) -> None:
        """Closes those connections that were opened, without opening the others."""
        # A cached property is in `vars` only once it has been used.
        for opened in ("_client", "keeping_digits", "unparsed"):
            if opened in vars(self):
                vars(self)[opened].close()

    def _reply(self, request: Callable[[Elasticsearch], Any], parse: Callable[[Any], Json] | None) -> Json:
        """Makes a search request, and parses its reply with `parse` or else with the client's parser."""
        return parse(self.unparsed.call(request).body) if parse else require_complete(self.call(request).body)

    def _with_serializer(self, serializer: JsonSerializer) -> Cluster:
        twin = Cluster(self._settings, self._node_class)
        twin._serializer = serializer
        return twin

    @cached_property
    def _node(self) -> elastic_transport.NodeConfig:
        """The address in ELK_HOST."""
        from elastic_transport.client_utils import url_to_node_config

        if not self._settings.elk_host:
            raise Refused("ELK_HOST is not set. Set it to the URL of Elasticsearch.")
        try:
            # True lets a URL without a port have its scheme's usual one.
            return url_to_node_config(self._settings.elk_host.get_secret_value(), True)
        except ValueError:
            raise Refused("ELK_HOST is not a valid URL.") from None

    @cached_property
    def _client(self) -> Elasticsearch:
        """The official client, with the credentials and the certificates from the settings."""
        from elasticsearch import Elasticsearch

        settings = self._settings
        options: Json = {}
        if settings.elk_api_key:
            options["api_key"] = settings.elk_api_key.get_secret_value()
        if settings.elk_username and settings.elk_password:
            # Encoded here, since the client would refuse a password that is not ASCII.
            options["basic_auth"] = basic_token(settings.elk_username, settings.elk_password.get_secret_value())
        if settings.elk_ca_certs and self._node.scheme == "https":
            options["ca_certs"] = str(settings.elk_ca_certs)
        # Compression shrinks a listing to a fraction of its size. On loopback, it would only cost time.
        if not is_loopback(self._node.host.strip("[]")):
            options["headers"] = {"Accept-Encoding": "gzip"}
        return Elasticsearch(
            [self._node],
            node_class=self._node_class,
            serializer=self._serializer,
            connections_per_node=CONNECTIONS,
            request_timeout=CONNECT_TIMEOUT.total_seconds(),
            # The client's own retries follow each other without a pause, so `call` retries in their place.
            max_retries=0,
            **options,
        )

    def _error(self, what: str, *, transient: bool = False, kind: type[SystemFault] = SystemFault) -> SystemFault:
        """The error to raise. `what` completes the sentence "Elasticsearch at host:port …"."""
        message = f"Elasticsearch at {self._node.host}:{self._node.port} {what}"
        return kind("elk", self._settings.redact(message), transient=transient)


def incomplete(why: str) -> SystemFault:
    """The error for a read that may have missed documents. It is transient, so the read is tried again."""
    return SystemFault("elk", f"The read of Elasticsearch may be incomplete: {why}.", transient=True)


def exact_total(reply: Json) -> int:
    """How many documents the search matched. It raises if the server gave only a lower bound."""
    total = reply["hits"]["total"]
    if not total or total["relation"] != "eq":
        raise incomplete("the server gave no exact total")
    return int(total["value"])


def require_complete(reply: Json) -> Json:
    """Returns the reply to a search, or raises if a shard did not answer or the search was cut short."""
    if not isinstance(reply, dict) or not {"_shards", "hits"} <= reply.keys():
        raise incomplete("a reply has no results in it")
    shards = reply["_shards"]
    if shards["total"] is None or shards["successful"] != shards["total"] or shards.get("failed"):
        raise incomplete(
            f"only {error_code(shards['successful'], _COUNT)} of {error_code(shards['total'], _COUNT)} shards answered"
        )
    if reply.get("timed_out") or reply.get("terminated_early"):
        raise incomplete("a search timed out or was ended early")
    return reply


def _reported_reason(body: object) -> str:
    """The cause that the body of an error reply gives, as "type: reason" where the body has those."""
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
        with suppress(ValueError):
            body = json.loads(body)
    error = body.get("error", body) if isinstance(body, dict) else body
    if isinstance(error, dict):
        cause = (error.get("root_cause") or [error])[0]
        return f"{cause.get('type')}: {cause.get('reason')}"
    return " ".join(str(error).split())


def _root_cause(error: elastic_transport.TransportError) -> str:
    """The innermost cause of a failed connection, marked as another system's text."""
    root = error.errors[0] if error.errors else error
    return foreign(root if error.errors else error.message, kind_of(root))
