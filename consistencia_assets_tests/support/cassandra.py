"""A stand-in for Cassandra on loopback, which the real driver talks to, and a test's own keyspace."""

import copy
import hashlib
import os
import re
import socket
import struct
import threading
import uuid
from contextlib import ExitStack, suppress

from cassandra.concurrent import execute_concurrent_with_args

from consistencia_assets.systems.cassandra.driver import new_cluster
from consistencia_assets.systems.cassandra.url import parse_url
from consistencia_assets_tests.support import cassandra_wire as wire
from consistencia_assets_tests.support.cassandra_tables import (
    TABLE,
    Select,
    Table,
    columns_of,
    name_of,
    schema_table,
    syntax_error,
    system_table,
    table_name,
)
from consistencia_assets_tests.support.cassandra_wire import CqlError, integer, short, split, string

USER, PASSWORD = "reader", "made-up-4Kd9"
REAL_URL = os.environ.get("TEST_CASSANDRA_URL")
_LOOPBACK = socket.inet_aton("127.0.0.1")
_NEEDED = {"ONE": 1, "LOCAL_ONE": 1, "QUORUM": 2, "LOCAL_QUORUM": 2, "ALL": 3}


class CutShort(Exception):
    """The node sends half of the page, and then stops."""


class NoAnswer(Exception):
    pass


class EmptyPage(Exception):
    """A page with no rows that is not the last."""


class StandIn(ExitStack):
    """A node in each of `datacenters`, and three replicas of every row."""

    def __init__(self, datacenters=("dc1",), tls=None):
        super().__init__()
        self.tables, self.user_types, self.prepared, self.tls = {}, {}, {}, tls
        self.password, self.replicas_up, self.partitioner = PASSWORD, 3, "Murmur3Partitioner"
        # What the first replica has, if it lags. A read that one replica satisfies gets this.
        self.lagging = None
        # What the first two replicas have, if they lag. A read that does not ask all three gets this.
        self.lagging_quorum = None
        self.cluster_name = "stand-in"
        # Behind a tunnel, a node names its peers by other ports than those that reach them.
        self.is_behind_tunnel = False
        # Called with the parameters of each read of a table that a test made. It may raise.
        self.before_read = lambda parameters: None
        # The port, CQL and parameters of each such read.
        self.reads = []
        self.datacenters, self.sockets = {}, {}
        for datacenter in datacenters:
            listener = socket.create_server(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            self.datacenters[port], self.sockets[port] = datacenter, [listener]
            self.callback(self.stop, port)
            threading.Thread(target=self._accept, args=(listener, port), daemon=True).start()

    def url(self, login=f"{USER}:{PASSWORD}@", host="127.0.0.1"):
        return f"cassandra://{login}{','.join(f'{host}:{port}' for port in self.datacenters)}"

    def lag(self):
        self.lagging = copy.deepcopy(self.tables)

    def lag_at_quorum(self):
        self.lagging_quorum = copy.deepcopy(self.tables)

    def stop(self, port):
        for one in self.sockets[port]:
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener, port):
        with listener, suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(listener.accept()[0], port), daemon=True).start()

    def _serve(self, plain, port):
        session = {"port": port, "is_known": False}
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(OSError), self.tls.wrap_socket(plain, server_side=True) if self.tls else plain as client:
            self.sockets[port].append(client)
            with client.makefile("rb") as incoming:
                while len(header := incoming.read(9)) == 9 and header[0] == 4:
                    stream, opcode, size = struct.unpack(">hBi", header[2:])
                    try:
                        answer = self._answer(session, opcode, wire.Reader(incoming.read(size)))
                    except CqlError as error:
                        answer = wire.ERROR, error.body
                    except NoAnswer:
                        continue
                    data = wire.frame(stream, *answer)
                    if session.get("is_cut"):
                        client.sendall(data[: len(data) // 2])
                        # A reset. After a mere close, the driver waits for the rest until its time-out.
                        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                        self.sockets[port].remove(client)
                        break
                    client.sendall(data)
        if session.get("is_cut"):
            self.stop(port)

    def _answer(self, session, opcode, body):
        if opcode == wire.OPTIONS:
            options = string("CQL_VERSION") + short(1) + string("3.4.7") + string("COMPRESSION") + short(0)
            return wire.SUPPORTED, short(2) + options
        if opcode == wire.STARTUP:
            return wire.AUTHENTICATE, string("org.apache.cassandra.auth.PasswordAuthenticator")
        if opcode == wire.AUTH_RESPONSE:
            _, user, password = body.value().decode().split("\0")
            if (user, password) != (USER, self.password):
                # Cassandra does not repeat the password, but a proxy might.
                raise CqlError(f"Provided username {user} and/or password {password} are incorrect", 0x0100)
            session["is_known"] = True
            return wire.AUTH_SUCCESS, integer(-1)
        if not session["is_known"]:
            raise CqlError("You have not logged in", 0x2100)
        if opcode == wire.REGISTER:
            return wire.READY, b""
        if opcode == wire.PREPARE:
            return wire.RESULT, self._prepare(body.value().decode().strip(), session["port"])
        if opcode == wire.QUERY:
            return wire.RESULT, self._run(body.value().decode().strip(), body.parameters(), session)
        if opcode != wire.EXECUTE:
            raise CqlError(f"Unexpected message {opcode}", 0x000A)
        statement_id = body.read(body.number(2))
        if (cql := self.prepared.get((session["port"], statement_id))) is None:
            raise CqlError("Prepared query not found", 0x2500, short(len(statement_id)) + statement_id)
        return wire.RESULT, self._run(cql, body.parameters(), session)

    def _prepare(self, cql, port):
        if found := Select.PATTERN.fullmatch(cql):
            select = self._select(found, port, self.tables)
            markers, columns = select.markers, select.columns
        else:
            table, names = self._insert(cql)
            markers, columns = [(name, table.type_of(name)) for name in names], []
        statement_id = hashlib.sha256(cql.encode()).digest()[:16]
        self.prepared[port, statement_id] = cql
        return wire.prepared_result(statement_id, markers, columns, self.user_types)

    def _run(self, cql, parameters, session):
        if found := Select.PATTERN.fullmatch(cql):
            return self._read(found, parameters, session)
        if found := re.fullmatch(rf"CREATE TABLE {TABLE} \((.+), PRIMARY KEY \((.+)\)\)", cql):
            partition, *clustering = split(found[3])
            key = list(map(name_of, split(partition.strip("()")))), list(map(name_of, clustering))
            self.tables[table_name(found[1])] = Table(columns_of(found[2]), *key)
        elif found := re.fullmatch(rf"CREATE TYPE {TABLE} \((.+)\)", cql):
            self.user_types[table_name(found[1])[1]] = columns_of(found[2])
        elif found := re.fullmatch(rf"DROP TABLE IF EXISTS {TABLE}", cql):
            self.tables.pop(table_name(found[1]), None)
        else:
            table, names = self._insert(cql)
            table.insert(dict(zip(names, parameters.values, strict=True)))
        return integer(1)

    def _insert(self, cql):
        if not (found := re.fullmatch(rf"INSERT INTO {TABLE} \((.+)\) VALUES \([?, ]+\)", cql)):
            raise syntax_error(cql)
        return self.tables[table_name(found[1])], list(map(name_of, split(found[2])))

    def _read(self, found, parameters, session):
        needed, is_system = _NEEDED[parameters.level], found[2].lstrip('"').startswith("system")
        if self.cluster_name == "Amazon Keyspaces" and parameters.level in ("QUORUM", "ALL"):
            supported = "Supported consistency levels are: ONE, LOCAL_QUORUM, LOCAL_ONE"
            raise CqlError(f"Consistency level {parameters.level} is not supported for this operation. {supported}")
        try:
            if not is_system:
                self.reads.append((session["port"], found[0], parameters))
                if needed > self.replicas_up:
                    details = short(4) + integer(needed) + integer(self.replicas_up)
                    raise CqlError("Cannot achieve consistency level", 0x1000, details)
                self.before_read(parameters)
        except CutShort:
            session["is_cut"] = True
        except EmptyPage:
            columns = self._select(found, session["port"], self.tables).columns
            return wire.rows_result(columns, self.user_types, [], parameters.paging_state)
        lagging = {1: self.lagging or self.lagging_quorum, 2: self.lagging_quorum}.get(needed)
        select = self._select(found, session["port"], lagging or self.tables)
        if len(parameters.values) != len(select.markers) or None in parameters.values:
            raise CqlError("Invalid amount of bind variables")
        page = select.page(parameters.values, parameters.page_size, parameters.paging_state)
        return wire.rows_result(select.columns, self.user_types, *page)

    def _select(self, found, port, tables):
        match name := table_name(found[2]):
            case "system", "local":
                local = {
                    "key": "local",
                    "cluster_name": self.cluster_name,
                    "rpc_address": _LOOPBACK,
                    **self._node(port),
                }
                local["partitioner"] = f"org.apache.cassandra.dht.{self.partitioner}"
                table = system_table(local, key=["key"], rpc_address="inet", host_id="uuid", schema_version="uuid")
            case "system", "peers_v2":
                peers = [self._node(other) for other in self.datacenters if other != port]
                types = {"data_center": "text", "rack": "text", "release_version": "text"}
                types |= {"peer": "inet", "native_address": "inet", "peer_port": "int", "native_port": "int"}
                table = system_table(*peers, key=["host_id"], host_id="uuid", schema_version="uuid", **types)
            case "system_schema", "tables" | "columns":
                table = schema_table(name[1], self.tables)
            case _ if name in tables:
                table = tables[name]
            case _:
                raise CqlError(f"table {name[1]} does not exist")
        return Select(table, found[1], found[3], bool(found[4]))

    def _node(self, port):
        place = {
            "peer": _LOOPBACK,
            "native_address": _LOOPBACK,
            "peer_port": integer(7000),
            "native_port": integer(9 if self.is_behind_tunnel else port),
        }
        names = {"data_center": self.datacenters[port], "rack": "rack1", "release_version": "5.0.0"}
        return {**place, **names, "host_id": port.to_bytes(16), "schema_version": bytes(16)}


class Keyspace:
    """Written through the driver. The world knows it as CRM_URL.

    It is on `server`, or else on the cluster in TEST_CASSANDRA_URL, or else on a stand-in of its own.
    """

    def __init__(self, world, server=None, url=None):
        self.world, self.name = world, f"consistencia_test_{uuid.uuid4().hex[:8]}"
        self.server = server or (None if REAL_URL else world.enter_context(StandIn()))
        self.url = url or (self.server.url() if self.server else REAL_URL)
        self.known_as(self.url)
        cluster = new_cluster(parse_url(self.url, "the test's cluster"))
        world.callback(cluster.shutdown)
        self.session = cluster.connect()
        if not self.server:
            replication = "{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}"
            self.session.execute(f"CREATE KEYSPACE {self.name} WITH replication = {replication}")
            world.callback(self.session.execute, f"DROP KEYSPACE {self.name}")

    def known_as(self, url):
        self.world.given["connections"] = {"CRM_URL": url}

    def create(self, table, columns, key, rows=()):
        """Each row has a value for each of `columns`."""
        name, names = f"{self.name}.{table}", ['"' + one.replace('"', '""') + '"' for one in columns_of(columns)]
        self.session.execute(f"DROP TABLE IF EXISTS {name}")
        self.session.execute(f"CREATE TABLE {name} ({columns}, PRIMARY KEY ({key}))")
        insert = f"INSERT INTO {name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        execute_concurrent_with_args(self.session, self.session.prepare(insert), rows, concurrency=8)
