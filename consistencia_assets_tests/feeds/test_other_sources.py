"""Cassandra and mail need no loader of their own."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from consistencia_assets_tests.support.cassandra import Keyspace
from consistencia_assets_tests.support.feeds import MERMA, Fed, some
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import connect, mail
from consistencia_assets_tests.support.world import MINUTE


def merma(*lines, name=None):
    return mail({"merma.csv": "\n".join(["fecha,sku,cantidad", *(f"2026-07-01,{line}" for line in lines)])}, name=name)


@pytest.fixture
def box(world):
    with start_gmail() as mailbox:
        yield connect(world, mailbox)


def test_a_table_of_cassandra_is_filtered_by_cursor_after_it_is_read(world):
    def fill(*rows):
        dated = [(*row[:2], datetime(2026, 7, row[2], tzinfo=UTC), Decimal("1.25"), 0.5) for row in rows]
        keyspace.create("leads", "id int, name text, seen timestamp, worth decimal, score float", "id", dated)

    keyspace = Keyspace(world)
    fill((1, "a", 1), (2, "b", 2), (3, "c", 3))
    leads = Fed(world, f"source: {{connection: CRM_URL, table: {keyspace.name}.leads}}, key: id, cursor: seen", "leads")
    assert leads.load().inserted == 3
    fill((1, "silent", 1), (3, "c", 3), (4, "d", 4))
    outcome = leads.run()
    assert (outcome.findings.loaded.read, some(outcome.findings.mended)) == (2, {"surplus": 1, "different": 1})
    assert leads.live("id, name, worth, score") == [
        (number, name, Decimal("1.25"), 0.5) for number, name in [(1, "silent"), (3, "c"), (4, "d")]
    ]


def test_a_file_loads_once_and_stays_when_its_mail_is_gone(world, box):
    feed = Fed(world, MERMA, "merma")
    assert (feed.prove(), feed.rows()) == ({}, [])
    [first] = box.deliver(merma("a,1.5", name="first"))
    assert feed.load().inserted == 1
    again, other = box.deliver(merma("a,1.5", name="again"), merma("b,2", name="other"))
    loaded = feed.load()
    assert (loaded.inserted, loaded.updated, feed.load().read) == (1, 0, 0)
    expected = [
        ("a", date(2026, 7, 1), Decimal("1.5"), "<first@example.com>", "merma.csv", 2),
        ("b", date(2026, 7, 1), Decimal(2), "<other@example.com>", "merma.csv", 2),
    ]

    box.delete(first, other)
    feed.execute("UPDATE TARGET SET cantidad = 9 WHERE sku = 'a'")
    assert feed.prove() == {"different": 1}
    box.delete(again)
    assert feed.prove() == {}
    assert feed.live("sku, fecha, cantidad, _mail, _file, _row") == expected


def test_a_rejected_row_is_quarantined_once_and_that_run_needs_attention(world, box):
    feed = Fed(world, MERMA, "merma")
    box.deliver(merma("a,1", "b,n/a", name="first"))
    assert feed.run(dry_run=True).findings.loaded.quarantined == 1

    outcome = feed.run()
    [row] = world.table("invoices_consistency_quarantine")
    assert (row["source"], json.loads(row["record"])["cantidad"], "cantidad" in row["error"]) == ("merma", "n/a", True)
    assert outcome.needs_attention
    error = row["error"].replace(", line 3", "")
    assert outcome.details.newly_quarantined == [
        {"source": "merma", "error": error, "safe_error": error.replace("merma.csv", "an attachment"), "records": 1}
    ]

    box.deliver(merma("a,1", "b,n/a", name="again"))
    assert (feed.prove(), feed.live("sku")) == ({}, [("a",)])
    box.deliver(mail({"merma.csv": "other,columns\n1,2"}))
    world.now += MINUTE
    assert feed.load().quarantined == 1
    # That load has no row in the ledger of runs, as if it had been followed by a failure.
    assert [feed.run().findings.loaded.quarantined for _ in range(2)] == [1, 0]
    assert len(world.table("invoices_consistency_quarantine")) == 2


def test_a_row_that_its_file_no_longer_gives_is_marked_and_one_whose_file_has_left_is_counted(world, box):
    feed = Fed(world, MERMA, "merma")
    archived, _ = box.deliver(merma("a,1", name="archived"), merma("b,2", name="kept"))
    feed.load()
    box.delete(archived)
    feed.execute("INSERT INTO TARGET (_hash, _row, sku) SELECT _hash, 99, 'stray' FROM TARGET WHERE sku = 'b'")
    findings = feed.run().findings
    assert (some(findings.mended), findings.unproved, feed.live("sku")) == ({"surplus": 1}, 1, [("a",), ("b",)])
    assert [rule.source.name for rule in feed.feed.rehearse(feed.systems())[0].keys] == ["_hash", "_row"]


def test_a_proof_says_what_the_files_had_that_is_not_in_the_copy(world, box):
    box.deliver(mail({"merma.csv": "fecha,sku,cantidad,nota\n2026-07-01,a,1,x\n2026-07-01,b,n/a,\n,,,fin\n"}))
    box.deliver(mail({"merma2.csv": "fecha,sku\n2026-07-02,a\n"}))
    coverage = Fed(world, MERMA, "merma").run().findings.counts.coverage
    assert "1 attachment or mail could not be read. The quarantine says why." in coverage.sentences()
    assert coverage.rows["source"].model_dump() == {"read": 3, "judged": 1, "set_aside": {"empty": 1, "quarantined": 1}}
    assert coverage.columns.left_out == ["nota"]


def test_many_rejections_are_a_short_list(world, box):
    box.deliver(*(mail({f"merma{n}.csv": "fecha,sku,cantidad" + f"\n2026-07-01,{n},n/a" * 3}) for n in range(22)))
    rejected = Fed(world, MERMA, "merma").load().rejected
    assert [row["records"] for row in rejected] == [3] * 20 + [6]
