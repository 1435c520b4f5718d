"""Sets up Cassandra's driver.

Importing this module imports the driver, so other modules import it only when they connect.
"""

import logging
import socket
from contextlib import suppress
from typing import Any, ClassVar

from cassandra import ConsistencyLevel
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.connection import DefaultEndPoint
from cassandra.cqltypes import BytesType
from cassandra.policies import AddressTranslator, HostFilterPolicy, RoundRobinPolicy
from cassandra.protocol import ProtocolHandler, ResultMessage
from cassandra.query import tuple_factory

from consistencia_assets.systems.cassandra.url import Url


# The driver registers a message class for the whole process unless its name starts with an underscore.
class _BytesResult(ProtocolHandler.message_types_by_opcode[ResultMessage.opcode]):  # type: ignore[misc]
    """A result message that treats every column as bytes, whatever its type."""

    @classmethod
    def read_type(cls, stream: Any, user_types: Any) -> Any:
        ResultMessage.read_type(stream, user_types)  # This only moves the stream past the real type.
        return BytesType


class BytesHandler(ProtocolHandler):  # type: ignore[misc]
    """Leaves each value as its bytes. The driver would convert a timestamp through a float, and so change it."""

    message_types_by_opcode: ClassVar = {**ProtocolHandler.message_types_by_opcode, ResultMessage.opcode: _BytesResult}


class _AsInUrl(AddressTranslator):  # type: ignore[misc]
    """Translates a node's address back to the host name that the URL has for it.

    A node reports its peers by address, but their certificates must be checked against their names in the URL.
    """

    def __init__(self, url: Url) -> None:
        self._names: dict[object, str] = {}
        for name, port in url.hosts:
            # The driver reports a name that does not resolve, if no other host answers.
            with suppress(OSError, UnicodeError):
                self._names |= {found[4][0]: name for found in socket.getaddrinfo(name, port)}

    def translate(self, address: str) -> str:
        return self._names.get(address, address)


def new_cluster(url: Url) -> Cluster:
    """The driver's Cluster, not yet connected.

    It uses only the URL's hosts, which may be all that a firewall or a tunnel lets through.
    """
    # The driver's threads log the server's words and whole frames, unredacted. Whatever matters is also raised.
    logging.getLogger("cassandra").setLevel(logging.CRITICAL + 1)
    endpoints = [DefaultEndPoint(*host) for host in url.hosts]

    def is_usable(host: Any) -> bool:
        """Whether the URL names the node, and the node is not known to be outside the URL's datacenter."""
        return host.endpoint in endpoints and (not url.datacenter or host.datacenter in (None, url.datacenter))

    profile = ExecutionProfile(
        load_balancing_policy=HostFilterPolicy(RoundRobinPolicy(), is_usable),
        consistency_level=ConsistencyLevel.name_to_value[url.consistency],
        request_timeout=url.timeout,
        row_factory=tuple_factory,
    )
    return Cluster(
        endpoints,
        # The port that the driver assumes for a node which it learns of from another.
        port=url.hosts[-1][1],
        address_translator=_AsInUrl(url),
        auth_provider=PlainTextAuthProvider(*url.login) if url.login else None,
        ssl_context=url.tls,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        protocol_version=4,
        connect_timeout=url.timeout,
        control_connection_timeout=url.timeout,
        schema_metadata_enabled=False,
        token_metadata_enabled=False,
        prepare_on_all_hosts=False,
        reprepare_on_up=False,
        monitor_reporting_enabled=False,
    )
