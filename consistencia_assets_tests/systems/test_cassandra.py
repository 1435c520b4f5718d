"""Cassandra as a side: the real driver against a stand-in. Tests of `crm` use TEST_CASSANDRA_URL if it is set."""

import json
import logging
import math
import ssl
import struct
import subprocess
import sys
import time
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import quote
from uuid import UUID

import pyarrow as pa
import pytest
from cassandra import InvalidRequest
from cassandra.marshal import vints_pack
from cassandra.protocol import SyntaxException

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.systems.cassandra.side import CassandraTable
from consistencia_assets.systems.cassandra.url import parse_url
from consistencia_assets.systems.cassandra.values import CqlType, decode
from consistencia_assets.systems.connections import connection_table
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.systems.side import Since
from consistencia_assets_tests.support.cassandra import PASSWORD, USER, CutShort, EmptyPage, Keyspace, NoAnswer, StandIn
from consistencia_assets_tests.support.cassandra_wire import CqlError, integer, short
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.servers import free_port
from consistencia_assets_tests.support.world import one_error
from consistencia_assets_tests.systems.comparing import findings, read, selecting, table

RANDOM, TIMED = UUID("6f1c2a90-aaaa-4bbb-8ccc-0123456789ab"), UUID("6f1c2a90-aaaa-1bbb-8ccc-0123456789ab")
# One partition, so that it takes several pages.
EVENTS = [("a", n) for n in range(250)]
TIMEOUT = CqlError("Operation timed out", 0x1200, short(4) + integer(1) + integer(2) + b"\0")
TOMBSTONES = CqlError("Operation failed on ana", 0x1300, short(4) + integer(1) + integer(2) + integer(1) + b"\0")


@pytest.fixture
def crm(world):
    return Keyspace(world)


@pytest.fixture
def local(world):
    """Always on the stand-in, whose faults a test chooses."""
    return Keyspace(world, world.enter_context(StandIn()))


def side(keyspace, where=None):
    return CassandraTable("CRM_URL", f"{keyspace.name}.t", where)


def events(keyspace):
    keyspace.create("t", "id text, n int", "id, n", EVENTS)
    return side(keyspace)


def on_later_pages(server, *faults, then=None):
    """Raises each in turn at a page that is not a first one, and from there on `then`."""
    left = list(faults)

    def fail(parameters):
        if parameters.paging_state and (fault := left.pop(0) if left else then):
            raise fault

    server.before_read = fail
    return left


def diff(world, url, name, *arguments):
    return world.cli("diff", f"crm_url:{name}", "t.b", "--json", "--key", "id", *arguments, CRM_URL=url)


TYPES = [
    ("tinyint", -128, "integer", -128),
    ("smallint", 32767, "integer", 32767),
    ("int", 0, "integer", 0),
    ("bigint", -(2**63), "integer", -(2**63)),
    ("varint", -(10**60) - 1, "decimal", f"-1{'0' * 59}1"),
    ("decimal", Decimal(f"{'1' * 60}.{'2' * 59}0"), "decimal", f"{'1' * 60}.{'2' * 59}0"),
    ("decimal", Decimal("-15e2"), "decimal", "-1500"),
    ("decimal", Decimal("1e-9"), "decimal", "0.000000001"),
    ("decimal", Decimal("1e2000000000"), "decimal", "1e+2000000000"),
    ("float", 0.1, "decimal", "0.1"),
    ("double", 0.1 + 0.2, "float", 0.1 + 0.2),
    ("text", "añ€😀\0'", "text", "añ€😀\0'"),
    ("text", "", "text", ""),
    ("ascii", "mx ", "text", "mx "),
    ("boolean", False, "boolean", False),
    # The driver's own decoding would be some microseconds out.
    ("timestamp", 253402300799999, "timestamp", datetime(9999, 12, 31, 23, 59, 59, 999000, UTC)),
    ("timestamp", -1, "timestamp", datetime(1969, 12, 31, 23, 59, 59, 999000, UTC)),
    ("date", date(987, 7, 1), "date", "0987-07-01"),
    ("time", "14:30:00.000000010", "time", "14:30:00.00000001"),
    ("time", "00:00:10", "time", "00:00:10"),
    ("uuid", RANDOM, "uuid", str(RANDOM)),
    ("timeuuid", TIMED, "uuid", str(TIMED)),
    ("inet", "192.0.2.1", "text", "192.0.2.1"),
    ("inet", "2001:DB8:0::1", "text", "2001:db8::1"),
    ("blob", b"\0\xff", "bytes", "00ff"),
    ("blob", b"", "bytes", ""),
    ("list<decimal>", [Decimal("0.12345678901234567891"), 2], "json", "[0.12345678901234567891,2]"),
    ("list<float>", [0.1, math.nan, -math.inf], "json", '[0.1,"NaN","-Infinity"]'),
    ("frozen<list<int>>", [], "json", "[]"),
    ("set<text>", ["", 'ñ"'], "json", '["","ñ\\""]'),
    ("map<int, timestamp>", {7: 1782907200120}, "json", '{"7":"2026-07-01T12:00:00.120Z"}'),
    ("map<frozen<list<text>>, blob>", {("a",): b"\1"}, "json", '{"[\\"a\\"]":"01"}'),
    ("tuple<boolean, text, double>", (True, None, 1.5), "json", "[true,null,1.5]"),
    ("frozen<place>", ("Mérida", [RANDOM]), "json", f'{{"Año y mes":"Mérida","ids":["{RANDOM}"]}}'),
]


def test_each_type_arrives_without_loss(world, crm):
    crm.session.execute(f'CREATE TYPE {crm.name}.place ("Año y mes" text, ids frozen<list<uuid>>)')
    columns = ", ".join(f"c{n:02} {one[0]}" for n, one in enumerate(TYPES))
    crm.create("t", f"a int, {columns}", "a", [(1, *(one[1] for one in TYPES)), (2, *[None] * len(TYPES))])
    selection = selecting(world, side(crm))
    assert [one.field.kind for one in selection.columns[1:]] == [one[2] for one in TYPES]
    assert sorted(read(world, side(crm), selection)) == [(1, *(one[3] for one in TYPES)), (2, *[None] * len(TYPES))]


def test_a_counter_is_an_integer(world, local):
    local.create("t", "id int, visits counter", "id", [(1, 2**63 - 1)])
    assert read(world, side(local)) == [(1, 2**63 - 1)]


def test_no_bytes_are_null_and_a_field_added_later_is_too():
    assert decode(CqlType("int"), [b"", None], pa.int64()).to_pylist() == [None, None]
    grown = CqlType("udt", (CqlType("int"), CqlType("text")), ("a", "b"))
    assert decode(grown, [integer(4) + integer(7)], pa.string()).to_pylist() == ['{"a":7,"b":null}']


def test_values_are_equal_by_meaning_and_times_to_the_millisecond(world, crm):
    rows = [(key, 0.1, 1782907200123, {"b": 2, "a": 1}) for key in (RANDOM, TIMED)]
    crm.create("t", "id uuid, share float, seen timestamp, tags map<text, int>", "id", rows)
    copy = f"""
        SELECT upper(id) AS id, 0.10 AS share, seen::TIMESTAMP AS seen, '{{"a": 1.0, "b": 2}}' AS tags
        FROM (VALUES ('{RANDOM}', '2026-07-01 12:00:00.1234'), ('{TIMED}', '2026-07-01 12:00:00.124')) AS v (id, seen)
    """
    assert findings(world, side(crm), table(world, copy)) == [(str(TIMED), "seen")]


def test_a_day_that_cannot_be_read_exactly_is_refused_by_name(world, local):
    local.create("t", "id int, seen timestamp", "id", [(1, 1782907200123456)])
    with pytest.raises(Refused, match="seen has a day outside the years"):
        read(world, side(local))


def test_durations_and_vectors_are_compared(world, local):
    local.create("t", "id int, took duration, spans list<duration>, place vector<float, 2>", "id")
    took = vints_pack([1, 2, 3_500_000_000])
    stored = {"took": took, "spans": integer(1) + integer(len(took)) + took, "place": struct.pack(">ff", 0.1, 2)}
    for key in (1, 2):
        local.server.tables[local.name, "t"].insert({"id": integer(key), **stored})
    copy = """
        SELECT id, took::INTERVAL AS took, ['1 months 2 days 00:00:03.5'] AS spans, place
        FROM (VALUES (1, '1 month 2 days 3.5 seconds', [0.1, 2]), (2, '1 month 2 days', [0.1, 3]))
            AS v (id, took, place)
    """
    assert findings(world, side(local), table(world, copy)) == [("2", "place"), ("2", "took")]


def test_every_token_is_in_one_range_and_any_other_partitioner_is_read_in_one_piece(world, local):
    rows = [(str(n), n % 3) for n in range(300)]
    local.create("t", "id text, part int", "(part, id)", rows)
    selection = selecting(world, side(local))
    assert sorted(read(world, side(local), selection)) == sorted(rows)
    ranges = sorted([int.from_bytes(one, signed=True) for one in asked.values] for *_, asked in local.server.reads)
    starts, ends = zip(*ranges, strict=True)
    assert (len(ranges), starts, ends[-1]) == (16, (-(2**63), *ends[:-1]), 2**63 - 1)
    local.server.partitioner, local.server.reads = "RandomPartitioner", []
    assert sorted(read(world, side(local), selection)) == sorted(rows)
    assert not any("token" in cql for _, cql, _ in local.server.reads)


def test_wide_rows_come_in_smaller_pages(world, local):
    local.create("t", "id int, n int, body text", "id, n")
    for n in range(150):
        local.server.tables[local.name, "t"].insert({"id": integer(1), "n": integer(n), "body": b"x" * 100_000})
    assert len(read(world, side(local))) == 150
    assert {asked.page_size for *_, asked in local.server.reads if asked.paging_state} == {39}


def test_a_lagging_replica_is_not_taken_for_a_deletion_even_when_the_others_are_down(world, local):
    local.create("t", "id text, n int", "id, n")
    local.server.lag()
    selection = selecting(world, events(local))
    weak = local.session.prepare(f"SELECT n FROM {local.name}.t")
    weak.consistency_level = 1
    assert list(local.session.execute(weak)) == []
    assert read(world, side(local), selection) == read(world, side(local), selection, ["a"]) == EVENTS
    local.server.replicas_up = 1
    with pytest.raises(SystemFault, match=r"QUORUM needs 2 replicas, and 1 of them are up") as raised:
        read(world, side(local), selection)
    assert raised.value.transient


def test_a_local_quorum_is_asked_only_of_its_datacenter(world):
    server = world.enter_context(StandIn(["east", "west", "west"]))
    keyspace = Keyspace(world, server)
    selection = selecting(world, events(keyspace))
    keyspace.known_as(f"{server.url()}?consistency=local_quorum&datacenter=west")
    assert read(world, side(keyspace), selection) == EVENTS
    assert {(server.datacenters[port], asked.level) for port, _, asked in server.reads} == {("west", "LOCAL_QUORUM")}
    keyspace.known_as(f"{server.url()}?consistency=local_quorum&datacenter=north")
    with raises_in_full(Refused, match="are in east, west, and not in the URL's datacenter"):
        read(world, side(keyspace), selection)


def test_only_the_hosts_in_the_url_are_dialled(world):
    server = world.enter_context(StandIn(["dc1", "dc1"]))
    keyspace = Keyspace(world, server, server.url().partition(",")[0])
    assert read(world, events(keyspace)) == EVENTS
    assert [len(sockets) > 1 for sockets in server.sockets.values()] == [True, False]


def test_behind_a_tunnel_another_host_takes_over_from_the_same_page(world):
    server = world.enter_context(StandIn(["dc1"] * 2))
    server.is_behind_tunnel = True
    keyspace = Keyspace(world, server)
    selection = selecting(world, events(keyspace))
    on_later_pages(server, CutShort)
    assert read(world, side(keyspace), selection, ["a"]) == EVENTS
    (lost, _, asked), (other, _, asked_again) = server.reads[1:3]
    assert (lost != other, asked.paging_state) == (True, asked_again.paging_state)


def test_amazon_keyspaces_is_read_at_the_only_quorum_that_it_has(world, local):
    leads = events(local)
    local.server.cluster_name = "Amazon Keyspaces"
    assert read(world, leads) == read(world, leads.for_deletions(), keys=["a"]) == EVENTS
    assert {asked.level for *_, asked in local.server.reads} == {"LOCAL_QUORUM"}


@pytest.mark.parametrize("key", ["id", "id, n"])
def test_the_columns_that_compact_storage_hides_are_not_taken_for_a_change(world, local, key):
    local.create("t", "id text, n int", key, [("a", 1), ("b", 2)])
    local.server.tables[local.name, "t"].is_compact = True
    assert sorted(read(world, side(local))) == [("a", 1), ("b", 2)]
    assert read(world, side(local), keys=["b"]) == [("b", 2)]


@pytest.mark.parametrize(
    ("type_name", "values", "start"),
    [
        ("int", [-1, 2, 3], 2),
        ("timestamp", [1782863999999, 1782864000000, 1782864000001], datetime(2026, 7, 1, tzinfo=UTC)),
        ("date", [date(2026, 6, 30), date(2026, 7, 1), date(2026, 7, 2)], datetime(2026, 7, 1, tzinfo=UTC)),
    ],
)
def test_the_server_applies_a_cursor_that_is_the_first_clustering_column(world, crm, type_name, values, start):
    crm.create("t", f"id text, at {type_name}, n int", "id, at", [("a", one, n) for n, one in enumerate(values)])
    selection = selecting(world, side(crm), "n,at")
    by_n, by_at = (one.field for one in selection.columns)

    def found(since, where=None):
        return sorted(n for n, _ in read(world, side(crm, where).for_feed(since), selection))

    assert found(Since(by_at, start)) == found(Since(by_at, start), "id = 'a'") == [1, 2]
    assert found(Since(by_at, start), "n < 2") == [1]
    assert found(Since(by_n, 2)) == [0, 1, 2]


def test_a_page_that_fails_or_is_empty_loses_and_repeats_no_row(world):
    server = world.enter_context(StandIn(["dc1"] * 3))
    keyspace = Keyspace(world, server, server.url(host="localhost"))
    left = on_later_pages(server, TIMEOUT, EmptyPage, CqlError("Busy", 0x1001), CutShort, TIMEOUT)
    assert (read(world, events(keyspace)), left) == (EVENTS, [])


@pytest.mark.parametrize(
    ("fault", "cause", "is_transient"),
    [
        (TIMEOUT, "too few replicas answered in time", True),
        (CutShort, "failed to read CRM_URL", True),
        (TOMBSTONES, "tombstones", False),
        (CqlError("NullPointerException at ana", 0), "Server error", True),
        (CqlError("User reader has no SELECT permission", 0x2100), "t: User reader has no SELECT permission.$", False),
        (CqlError("Bad key ana"), "Bad key ana", False),
    ],
)
def test_a_read_that_is_cut_short_raises_and_quotes_no_data(world, local, fault, cause, is_transient):
    selection = selecting(world, events(local))
    on_later_pages(local.server, then=fault)
    with raises_in_full(SystemFault, match=cause) as raised:
        read(world, side(local), selection, ["a"])
    assert (raised.value.system, raised.value.transient) == ("cassandra", is_transient)
    assert "ana" not in str(raised.value)


def test_a_server_that_does_not_answer_is_given_up(world, local):
    selection = selecting(world, events(local))
    on_later_pages(local.server, then=NoAnswer)
    local.known_as(f"{local.url}?timeout=0.2")
    began = time.monotonic()
    with pytest.raises(SystemFault, match=r"no answer in 0\.2 s") as raised:
        read(world, side(local), selection)
    assert raised.value.transient
    assert time.monotonic() - began < 20


def test_a_table_that_is_replaced_meanwhile_stops_the_read(world, local):
    selection = selecting(world, events(local))
    local.server.before_read = lambda _: setattr(local.server.tables[local.name, "t"], "id", RANDOM.bytes)
    with pytest.raises(SystemFault, match="was changed while it was read"):
        read(world, side(local), selection)
    local.create("t", "id text, n text", "id, n")
    with pytest.raises(SystemFault, match="was changed while it was read"):
        read(world, side(local), selection)


@pytest.mark.parametrize(
    ("type_name", "value", "other", "keys"),
    [
        ("text", "ñ' OR ''='", "b", ["ñ' OR ''='", "", "?", "%s", "\0"]),
        ("ascii", "a", "b", ["a", "ñ"]),
        ("tinyint", -7, 8, ["-7", "-07", "128", "8.5", "8_0", "x", ""]),
        ("varint", 10**30, 8, [str(10**30), "9" * 5000]),
        ("timeuuid", TIMED, UUID(int=TIMED.int + 1), [str(TIMED), str(RANDOM), "x"]),
        ("date", date(2026, 7, 1), date(2026, 7, 2), ["2026-07-01", "20260701", "2026-02-30"]),
        ("blob", b"\xff", b"\0", ["ff", "f", " "]),
        ("inet", "::ffff:192.0.2.1", "192.0.2.1", ["::ffff:192.0.2.1", "fe80::1%eth0", "x"]),
    ],
)
def test_the_second_look_asks_by_key_whatever_keys_it_is_given(world, crm, type_name, value, other, keys):
    crm.create("t", f"id {type_name}, n int", "id", [(value, 1), (other, 2)])
    assert [n for _, n in read(world, side(crm), keys=keys)] == [1]


def test_the_second_look_uses_what_it_has_of_the_primary_key(world, crm):
    rows = [("a", "", 1, 1), ("a", "", 2, 2), ("a", "x", 1, 3), ("b", "", 1, 4)]
    crm.create("t", "a text, b text, c int, n int", "(a, b), c", rows)
    whole = selecting(world, side(crm))

    def found(*keys, where=None):
        sought = pa.table({f"k{n}": pa.array(part, pa.string()) for n, part in enumerate(keys)})
        batches = side(crm, where).batches(world.systems(), replace(whole, key_size=len(keys)), sought)
        return sorted(n for batch in batches for n in batch["c3"].to_pylist())

    assert found(["a"], [""], ["2"]) == [2]
    assert found(["a", "a"], ["", ""], ["1", "2"], where="c > 0") == [1, 2]
    assert found(["a"]) == found(["a"], ["x" * 70_000]) == [1, 2, 3, 4]
    assert found([]) == []


@pytest.mark.parametrize(
    ("type_name", "value", "theirs"),
    [
        ("text", str(RANDOM).upper(), f"'{RANDOM}'::UUID"),
        ("decimal", Decimal("1.50"), "1.5"),
        ("timestamp", 1782907200123, "TIMESTAMP '2026-07-01 12:00:00.1234'"),
    ],
)
def test_the_second_look_finds_a_key_that_the_other_side_spells_otherwise(world, crm, type_name, value, theirs):
    crm.create("t", f"id {type_name}, n int", "id", [(value, 1)])
    assert [kind for _, kind in findings(world, side(crm), table(world, f"SELECT {theirs} AS id, 2 AS n"))] == ["n"]


def test_where_is_cql_as_people_type_it_and_is_only_conditions(world, crm):
    crm.create("t", "id text, n int, note text", "id", [("a", 1, "limit; -- ?"), ("b", 2, "100%s")])
    selection = selecting(world, side(crm), "id")
    for where in ("N < 2 allow filtering; // old", "note = 'limit; -- ?' /* it's */", "\"id\" = 'a' -- one"):
        assert read(world, side(crm, where), selection) == [("a",)]
    assert read(world, side(crm, "ID = 'b' AND note = '100%s'"), selection, ["a", "b"]) == [("b",)]
    for where in ("n > 0 LIMIT 1", "id = 'a' GROUP BY id", "n = 1 OR n = 2", "n = ?", "n > 0; TRUNCATE t"):
        with pytest.raises(Refused, match="conditions alone"):
            read(world, side(crm, where), selection)
    for where, cause in (("absent = 1", "Undefined column name absent"), ("n >> 1", "no viable alternative")):
        with raises_in_full(SystemFault, match=cause) as raised:
            read(world, side(crm, where), selection)
        assert not raised.value.transient


def test_the_stand_in_refuses_what_it_does_not_understand_and_what_cassandra_would(local):
    events(local)
    for ending in (
        "LIMIT 1",
        "WHERE n IN (1)",
        "WHERE n = 1",
        "WHERE id = 'a' AND token(id) > 0",
        "WHERE token(n) > 0",
    ):
        with pytest.raises((SyntaxException, InvalidRequest)):
            local.session.execute(f"SELECT n FROM {local.name}.t {ending}")


def test_diff_takes_names_in_any_case_and_they_stay_text(world, local):
    local.create('"Leads"', 'id int, "Año ""x"" y" text', "id", [(1, "a"), (2, "b")])
    table(world, """SELECT 1 AS ID, 'a' AS "año ""x"" y" """)
    result = diff(world, f"{local.url}/{local.name.upper()}", "leads")
    assert (result.returncode, json.loads(result.stdout)["missing"]) == (1, 1)
    local.create('"LEADS"', "id int", "id", [(1,)])
    assert diff(world, local.url, f'{local.name}."LEADS"').returncode == 0
    assert "could be" in one_error(diff(world, local.url, f"{local.name}.leads"))
    for name in ("leads", "a.b; DROP TABLE c"):
        assert "as keyspace.table" in one_error(diff(world, local.url, name))


def test_a_connections_side_goes_by_its_scheme(world):
    world.given["connections"] = {"A": "cassandra://x", "B": "postgresql://x", "C": "imaps://ana:secret@x"}
    assert connection_table(world.settings, "a", "t", "n > 1") == CassandraTable("a", "t", "n > 1")
    assert [connection_table(world.settings, name, "t") for name in "BZ"] == [PostgresTable(one, "t") for one in "BZ"]
    with pytest.raises(Refused, match=r"^C is a mailbox"):
        connection_table(world.settings, "c", "t")


def test_a_url_has_several_hosts_and_one_port_for_those_without():
    url = parse_url("cassandra://a%40b:p%2F:#?@one,[::1],two:1,three:9142/crm?TLS=True", "t")
    assert url.hosts == (("one", 9142), ("::1", 9142), ("two", 1), ("three", 9142))
    assert (url.login, url.keyspace, url.consistency, url.timeout) == (("a@b", "p/:#?"), "crm", "QUORUM", 30)
    assert (url.tls.verify_mode, url.tls.check_hostname) == (ssl.CERT_REQUIRED, True)
    assert parse_url("cassandra://one", "t").hosts == (("one", 9042),)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("ana:12/hush@one/crm", "percent-encode"),
        ("ana:x@hush@one", "percent-encode"),
        ("ana:hush", "percent-encode"),
        ("one:70000", "Write the URL"),
        ("one?password=hush", "only these parameters"),
        ("one?consistency=ONE", "less may miss rows"),
        ("one?consistency=LOCAL_QUORUM", "needs a datacenter"),
        ("one?timeout=0", "seconds"),
        ("one?tls=hush", "true or false"),
        ("one?tls=false&ca_file=a.pem", "needs tls=true"),
        ("one?ca_file=absent.pem", "ca_file is no readable"),
    ],
)
def test_a_bad_url_is_refused_and_not_quoted(rest, cause):
    with pytest.raises(Refused, match=cause) as raised:
        parse_url(f"cassandra://{rest}", "t")
    assert "hush" not in str(raised.value)


def test_a_password_shows_nowhere_and_works_once_it_is_encoded(world, local, caplog):
    events(local)
    caplog.set_level(logging.DEBUG)
    password = 'hush "ñ"@/%+#'
    local.known_as(local.server.url(f"{USER}:{quote(password, safe='')}@") + f"/{local.name}?timeout=9")
    assert world.settings.redact(f"with {password}.") == "with ***."
    with pytest.raises(SystemFault, match="Check the user and the password") as raised:
        read(world, side(local))
    assert not raised.value.transient
    local.server.password = password
    assert read(world, side(local)) == EVENTS
    assert "hush" not in f"{raised.value} {caplog.text} {parse_url(world.given['connections']['CRM_URL'], 't')}"


def test_only_a_server_that_is_away_is_a_transient_fault(world, local):
    away = f"cassandra://{USER}:{PASSWORD}@127.0.0.1:{free_port()}"
    for url, cause in ((away, "refused"), (local.server.url(login=""), "requires authentication")):
        local.known_as(url)
        with raises_in_full(SystemFault, match=f"Cannot connect to Cassandra for CRM_URL.*{cause}") as raised:
            read(world, side(local))
        assert raised.value.transient == (url == away)


def test_certificates_are_verified_against_the_names_in_the_url(world, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext"
    command = [*new.split(), "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED
    server, own = world.enter_context(StandIn(["dc1", "dc1"], tls)), f"cert_file={certificate}&key_file={key}"
    keyspace = Keyspace(world, server, f"{server.url(host='localhost')}?ca_file={certificate}&{own}")
    assert read(world, events(keyspace)) == EVENTS
    for url in (f"{server.url(host='localhost')}?{own}", f"{server.url()}?ca_file={certificate}&{own}"):
        keyspace.known_as(url)
        with raises_in_full(SystemFault, match="CERTIFICATE_VERIFY_FAILED") as raised:
            read(world, side(keyspace))
        assert not raised.value.transient


def test_without_its_driver_it_says_what_to_install(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "cassandra", None)
    assert "pip install 'consistencia[cassandra]'" in one_error(diff(world, "cassandra://127.0.0.1:9", "crm.leads"))
