import json
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.files.file import File
from consistencia_assets_tests.support.files import diff, read, write

NOON = datetime(2026, 7, 27, 12, tzinfo=UTC)
NESTED = pa.struct({"a": pa.list_(pa.float32()), "d": pa.decimal128(30, 2), "m": pa.map_(pa.int8(), pa.binary())})
VALUES = [
    (pa.int8(), -5, "integer", -5),
    (pa.uint64(), 2**64 - 1, "decimal", "18446744073709551615"),
    (pa.float64(), 0.1, "float", 0.1),
    (pa.float32(), 0.1, "decimal", "0.1"),
    (pa.float32(), 1e20, "decimal", "100000000000000000000"),
    (pa.decimal128(38, 12), Decimal("1e-12"), "decimal", "0.000000000001"),
    (pa.bool_(), True, "boolean", True),
    (pa.large_string(), "", "text", ""),
    (pa.dictionary(pa.int32(), pa.string()), "a", "text", "a"),
    (pa.null(), None, "text", None),
    (pa.timestamp("ms"), NOON, "timestamp", NOON),
    (pa.timestamp("us", "America/Mexico_City"), NOON, "timestamp", NOON),
    (pa.timestamp("ns", "America/Mexico_City"), 1, "timestamp", "1970-01-01 00:00:00.000000001"),
    (pa.date32(), date(2026, 7, 27), "date", "2026-07-27"),
    (pa.time32("ms"), time(14, 30, 0, 500_000), "time", "14:30:00.500"),
    (pa.binary(), b"\x00\xff", "bytes", "00ff"),
    (pa.uuid(), uuid.UUID(int=10).bytes, "uuid", "00000000-0000-0000-0000-00000000000a"),
    (pa.json_(), '{"a": 1}', "json", '{"a": 1}'),
    (
        NESTED,
        {"a": [0.1, None], "d": Decimal("12345678901234567890.25"), "m": [(1, b"\xff")]},
        "json",
        '{"a":[0.1,null],"d":12345678901234567890.25,"m":{"1":"ff"}}',
    ),
]


def write_table(world, columns, name="a.parquet", **options):
    pq.write_table(pa.table(columns), world.folder / name, **options)
    return name


def test_each_type_is_read_without_loss(world):
    name = write_table(world, {f"v.{n}": pa.array([case[1], None], case[0]) for n, case in enumerate(VALUES)})
    kinds = [field.kind for field in File(world.folder / name).fields(world.systems())]
    found = list(zip(kinds, read(world, name).values(), strict=True))
    assert found == [(kind, [value, None]) for *_, kind, value in VALUES]


def test_sparks_last_date_does_not_overflow(world):
    last = datetime(9999, 12, 31, tzinfo=UTC)
    name = write_table(world, {"at": [last]}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(world, name) == {"at": [last]}


def test_it_is_compared_with_a_csv_by_meaning(world):
    columns = {
        "id": [7, 8],
        "n": pa.array([0.1, 2], pa.float32()),
        "at": pa.array([NOON, NOON + timedelta(seconds=1)], pa.timestamp("ns")),
        "tags": [["a"], None],
        "note": ["", None],
    }
    text = "id;n;at;tags;note\n7;0,10;27/07/2026 12:00;{};\n8;2;27/07/2026 12:00;;\n".format(json.dumps(["a"]))
    assert diff(world, write_table(world, columns), write(world, "b.csv", text))["by_column"] == {"at": 1}


def test_intervals_that_duckdb_wrote_are_compared_by_meaning(world):
    def write_intervals(name, *texts):
        rows = "SELECT unnest(range(len($1))) AS id, unnest($1)::INTERVAL AS took"
        duckdb.sql(rows, params=[texts]).write_parquet(str(world.folder / name))
        return name

    source = write_intervals("a.parquet", "1 day", "14 months 1.5 seconds", None, "1 month")
    same = write_intervals("b.parquet", "24 hours", "1 year 2 months 1500 ms", None, "1 month")
    other = write_intervals("c.parquet", "1 day", "14 months 1.501 seconds", "0 days", "30 days")
    assert (diff(world, source, same), diff(world, source, other)["by_column"]) == ({}, {"took": 3})


def test_one_that_is_cut_off_or_damaged_is_refused(world):
    options = {"compression": "none", "write_page_checksum": True, "write_statistics": False}
    whole = (world.folder / write_table(world, {"id": ["abcdef"]}, **options)).read_bytes()
    for content in (whole[:-9], b"", whole.replace(b"abcdef", b"abcdeg")):
        with pytest.raises(SystemFault, match=r"b\.parquet: it is cut off or damaged"):
            read(world, write(world, "b.parquet", content))
