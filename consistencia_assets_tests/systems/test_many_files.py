"""Folders, patterns, Cloud Storage, JSON lines and .xls. test_contract.py has what holds of every side."""

import gzip
import io
import json
import os
from datetime import date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.systems.files import finding
from consistencia_assets.systems.files.file import File
from consistencia_assets_tests.support.feeds import Fed, some
from consistencia_assets_tests.support.files import diff, read, write, write_book, write_old_book
from consistencia_assets_tests.support.world import one_error
from consistencia_assets_tests.systems import comparing


def parquet(**columns):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


@pytest.fixture(params=["here", "cloud"])
def store(request, world):
    """Writes files by their names, and gives the start of their path."""

    def put(files):
        bucket = request.getfixturevalue("bucket") if request.param == "cloud" else None
        for name, content in files.items():
            if bucket:
                bucket.put(name, content)
            else:
                (world.folder / name).parent.mkdir(parents=True, exist_ok=True)
                write(world, name, content)
        return f"{bucket.url}/" if bucket else ""

    return put


def test_a_folder_is_one_table_and_the_result_says_what_was_not_read(world, store):
    files = {
        "export/day=2026-07-01/a.parquet": parquet(id=[1], total=[5], note=pa.nulls(1)),
        "export/day=2026-07-02/000001": parquet(TOTAL=[1.5], ID=[2], note=["x"]),
        "export/day=__HIVE_DEFAULT_PARTITION__/c.PARQUET": parquet(id=[3], total=[Decimal("7.25")]),
        "export/day=2026-07-02/empty.parquet": b"",
        "export/_SUCCESS": b"1",
        "export/_temporary/d.parquet": parquet(id=[4]),
        "export2/e.parquet": parquet(id=[5]),
    }
    root, copy = (
        store(files),
        write(world, "b.csv", "id,total,note,day\n1,5,,2026-07-01\n2,1.5,x,2026-07-03\n3,7.25,,\n"),
    )
    assert diff(world, f"{root}export", copy) == {"different": 1, "by_column": {"day": 1}}
    said = " ".join(world.cli("diff", f"{root}export/", copy, "--key", "id").stdout.split())
    for note in ("is 3 files", "2 files or folders with a name", "1 file of 0 bytes", "is lacking in 1 file"):
        assert note in said
    for pattern, rows in {
        "export/*/*.parquet": 2,
        "export/**/*.parquet": 2,
        "export/day=2026*": 2,
        "exp*/**/[ae].parquet": 2,
    }.items():
        assert (
            json.loads(world.cli("diff", root + pattern, root + pattern, "--key", "id", "--json").stdout)["source_rows"]
            == rows
        )


@pytest.mark.parametrize(
    ("files", "path", "cause"),
    [
        ({"x/a.csv": "id\n1\n"}, "x/*.parquet", "matches no file"),
        ({"x/a.csv": "id\n1\n", "x/b.parquet": parquet(id=[2])}, "x", "are in different formats"),
        ({"x/a.parquet": parquet(id=[1]), "x/b.parquet": parquet(id=["2"])}, "x", "id is int64 in"),
        ({"x/a.csv": "id,n\n1,2\n", "x/b.csv": "sku,n\n1,2\n"}, "x", "b.csv: it has no column id"),
        ({"x/a.parquet": parquet(id=[1]), "x/b.parquet": parquet(id=[2])[:-9]}, "x", "b.parquet: it is cut off"),
        ({"x/a.parquet": parquet(id=[1]), "x/_delta_log/0.json": "{}"}, "x/*.parquet", "Delta Lake"),
    ],
)
def test_files_that_are_not_one_table_are_no_result(world, store, files, path, cause):
    path = store(files) + path
    assert cause in one_error(world.cli("diff", path, path, "--key", "id"))


def test_each_file_is_read_as_it_was_saved_and_a_code_in_one_makes_the_column_text(world):
    (world.folder / "x").mkdir()
    write(world, "x/a.csv", "id,total,zip\n1,1234.5,1234\n")
    write(world, "x/b.csv", "Ventas\n\nZIP;Id;Total\n01234;2;1.234,5\n", "utf-16")
    write_book(world, "x/c.xlsx", Sheet=[["id", "total", "zip"], [3, 0.5, 7]])
    copy = write(world, "b.csv", "id,total,zip\n1,1234.50,1234\n2,1234.5,1234\n3,0.50,7\n")
    assert diff(world, "x", copy) == {"different": 1, "by_column": {"zip": 1}}


def test_the_number_of_files_is_limited_and_keeps_none_open(world, monkeypatch):
    (world.folder / "x").mkdir()
    for n in range(60):
        write(world, f"x/{n}.csv", f"id\n{n}\n")
    systems, before = world.systems(), len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    File(world.folder / "x").fields(systems)
    assert len(os.listdir("/proc/self/fd")) < before + 10  # noqa: PTH208
    monkeypatch.setattr(finding, "MOST_FILES", 59)
    assert "over the limit of 59 files" in one_error(world.cli("diff", "x", "x", "--key", "id"))


def test_a_large_object_is_streamed_and_a_missing_bucket_is_named(world, bucket, monkeypatch):
    monkeypatch.setattr("consistencia_assets.systems.files.cloud_storage._CHUNK_BYTES", 2**18)
    text = "id,note\n" + "".join(f"{n},{n:x}{'.' * 20}\n" for n in range(40_000))
    bucket.put("a.csv", text)
    bucket.put("b.parquet", parquet(id=range(40_000), note=[f"{n:x}{'.' * 20}" for n in range(1, 40_001)]))
    assert diff(world, f"{bucket.url}/a.csv", write(world, "a.csv", text)) == {}
    assert diff(world, f"{bucket.url}/a.csv", f"{bucket.url}/b.parquet")["different"] == 40_000
    assert "bucket does not exist" in one_error(world.cli("diff", "gs://absent/a.csv", "a.csv", "--key", "id"))


LINES = (
    '{"id": 1, "n": 12345678901234567890.10, "ok": true, "tags": {"a": [1.0]}}\r\n\n'
    '{"n": "007", "id": 2, "tags": "x"}\n'
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES.encode()),
        ("a.ndjson", LINES.encode("utf-16")),
        ("a.json.gz", gzip.compress(LINES.encode("utf-8-sig"))),
        ("000000", LINES.encode()),
        ("a.json", f"[{LINES.replace(chr(13), ',')}]".encode()),
    ],
)
def test_json_lines_keep_their_digits_and_types_however_they_are_saved(world, name, content):
    expected = {
        "id": [1, 2],
        "n": ["12345678901234567890.10", "007"],
        "ok": [True, None],
        "tags": ['{"a": [1.0]}', '"x"'],
    }
    assert read(world, write(world, name, content)) == expected


@pytest.mark.parametrize("line", ['{"id": 2', "[2]", '{"id": ' + "[" * 100_000, '{"id": 2} {"id": 3}'], ids=range(4))
def test_a_line_that_is_no_object_is_named(world, line):
    with pytest.raises(SystemFault, match="line 2: it is not a whole JSON object"):
        read(world, write(world, "a.jsonl", f'{{"id": 1}}\n{line}\n'))


def test_an_xls_reads_as_the_same_xlsx_does(world):
    cells = [
        (date(2026, 7, 27), "dd/mm/yyyy"),
        (datetime.fromisoformat("2026-07-27 14:30"), "yyyy-mm-dd hh:mm"),
        (time(14, 30), "hh:mm"),
    ]
    cells += [(7, "000"), 1.1 * 3, 10**14, True, "Año", None]
    sheets = {
        "Notes": [["Read me"]],
        "July": [["Sales"], [], ["id", *(f"c{n}" for n in range(len(cells)))], [1, *cells]],
    }
    assert read(world, write_old_book(world, **sheets), "text") == read(world, write_book(world, **sheets), "text")
    assert diff(world, "book.xls#july", "book.xlsx") == {}
    write(world, "cut.xls", (world.folder / "book.xls").read_bytes()[:900])
    assert "cut off or damaged" in one_error(world.cli("diff", "cut.xls", "book.xlsx", "--key", "id"))


def test_a_feed_of_files_infers_types_that_lose_nothing(world):
    (world.folder / "x").mkdir()
    write(world, "x/a.csv", "id;total;day;zip;phone;price;ok\n1;1.234,5;27/07/2026;01234;+5215512345678;$5;sí\n")
    fed = Fed(world, "source: {file: 'x/*.csv'}, key: id")
    fed.load()
    assert fed.rows() == [(1, Decimal("1234.5"), date(2026, 7, 27), "01234", "+5215512345678", "$5", True, None)]
    write(world, "x/b.csv", "id,total,day,zip,phone,price,ok\n2,n/a,,5,,,\n3,007,,,,,\n4,2,2026-07-28,5,,,\n")
    assert (some(fed.run().findings.counts.kinds), fed.live("id, zip")) == ({"missing": 2}, [(1, "01234"), (4, "5")])
    write(world, "x/b.csv", "id,total,day,zip,phone,price,ok\n2,1,,5,,,perhaps\n")
    with pytest.raises(Refused, match="The type of ok has changed"):
        fed.load()


def test_a_feed_without_a_key_copies_json_lines(world):
    write(world, "a.jsonl", '{"n": 1, "tags": ["a"]}\n' * 2)
    fed = Fed(world, "source: {file: a.jsonl}")
    assert (fed.prove(), fed.live("n, tags")) == ({}, [(1, '["a"]')] * 2)
    assert comparing.read(world, fed.feed.copy.source) == [(1, '["a"]')] * 2


def test_a_file_that_was_cut_to_nothing_deletes_no_row_of_a_feed(world):
    (world.folder / "x").mkdir()
    write(world, "x/a.csv", "id\n1\n2\n3\n")
    cut = world.folder / write(world, "x/b.csv", "id\n4\n")
    fed = Fed(world, "source: {file: x}, key: id")
    fed.load()
    cut.write_text("")
    with pytest.raises(SystemFault, match="1 file of 0 bytes"):
        fed.run()
    assert len(fed.live("id")) == 4
    cut.unlink()
    assert (fed.prove(), len(fed.live("id"))) == ({"surplus": 1}, 3)


def test_a_feed_keeps_as_text_a_key_with_a_point_what_is_declared_so_and_texts_beside_an_object(world):
    write(world, "a.jsonl", '{"id": 1.1, "zip": 12345, "v": "123"}\n{"id": 1.10, "zip": 5, "v": "abc"}\n')
    fed = Fed(world, "source: {file: a.jsonl}, key: id, as_text: zip")
    fed.load()
    with (world.folder / "a.jsonl").open("a") as file:
        file.write('{"id": 2, "zip": "01234", "v": {"a":1}}\n')
    fed.run()
    assert fed.live("id, zip, v") == [("1.1", "12345", "123"), ("1.10", "5", "abc"), ("2", "01234", '{"a": 1}')]


def test_a_text_equals_itself_in_a_column_that_also_has_an_object(world):
    plain = write(world, "a.jsonl", '{"id": 1, "v": "123"}\n{"id": 2, "v": "abc"}\n{"id": 3, "v": "x"}\n')
    mixed = write(world, "b.jsonl", '{"id": 1, "v": "123"}\n{"id": 2, "v": "abc"}\n{"id": 3, "v": {"a": 1}}\n')
    assert diff(world, plain, mixed) == {"different": 1, "by_column": {"v": 1}}


def test_an_object_with_no_member_is_a_row_with_no_key(world):
    (world.folder / "x").mkdir()
    write(world, "x/b.jsonl", "{}\n{}\n")
    assert diff(world, "x", write(world, "x/a.jsonl", '{"id": 1}\n')) == {"no_key": 2}


@pytest.mark.parametrize(
    ("log", "part"),
    [
        ("_delta_log/0.json", "day=1"),
        ("metadata/v1.metadata.json", "data/day=1"),
        ("metadata/v1.metadata.json", "data"),
    ],
)
def test_a_part_of_a_table_that_keeps_outdated_files_is_refused(world, log, part):
    for name in (f"t/{log}", f"t/{part}/a.csv"):
        (world.folder / name).parent.mkdir(parents=True)
        write(world, name, "id\n1\n")
    for side in ("t", f"t/{part}"):
        assert "keeps outdated files" in one_error(world.cli("diff", side, side, "--key", "id"))
