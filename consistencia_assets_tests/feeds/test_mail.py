"""A feed from a mailbox: which files and rows count, what a proof mends, and what each costs."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from consistencia_assets.core.errors import InvalidFindings, Refused, SystemFault
from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets.systems.mail import attachments
from consistencia_assets.systems.mail.parts import Contents
from consistencia_assets.warehouse.interface import Query
from consistencia_assets_tests.feeds.shops import FORGED, KEY, SHOPS, SOUTH, amounts, csv, fed, merma
from consistencia_assets_tests.support.dovecot import ImapMailbox
from consistencia_assets_tests.support.feeds import MERMA, some
from consistencia_assets_tests.support.files import edit_book, write_book
from consistencia_assets_tests.support.jobs import JobCounter
from consistencia_assets_tests.support.mail import SENDER, connect, forwarded, mail, zipped
from consistencia_assets_tests.support.world import DAY


def test_a_file_loads_once_and_stays_when_its_mail_is_gone(world, box):
    feed = fed(world)
    assert (feed.prove(), feed.rows()) == ({}, [])
    [first] = box.deliver(merma("a,1.5", name="first"))
    assert feed.load().inserted == 1
    again, other = box.deliver(merma("a,1.5", file="MERMA.CSV", name="again"), merma("b,2", day=2, name="other"))
    loaded = feed.load()
    assert (loaded.inserted, loaded.updated, loaded.attachments) == (1, 0, {"loaded": 1, "repeated": 1})

    box.delete(first, other)
    feed.execute("UPDATE TARGET SET cantidad = 9 WHERE sku = 'a'")
    assert feed.prove() == {"different": 1}
    box.delete(again)
    assert feed.run().findings.unproved == 2
    received = datetime.fromtimestamp(box.received[first] / 1000, UTC)
    assert feed.live("sku, fecha, cantidad, _mail, _file, _row, _from, _subject, _received_at")[0] == (
        *("a", date(2026, 7, 1), Decimal("1.5"), "<first@example.com>", "merma.csv", 2, SENDER, "Merma", received),
    )
    assert world.hand.execute(f"SELECT * FROM {feed.dataset}._consistencia_merma__rows") == []


def test_the_same_cells_are_another_file_from_another_sender_or_under_another_name(world, box):
    box.deliver(merma("a,1"), merma("a,1", sender=SOUTH), merma("a,1", file="merma_sur.csv"))
    box.deliver(merma("a,1", sender="otro@example.org"), merma("a,1", sender="otro@sub.example.com"))
    feed = fed(world)
    assert feed.prove() == {}
    assert sorted(feed.rows("_from, _file")) == [(SOUTH, "merma.csv"), (SENDER, "merma.csv"), (SENDER, "merma_sur.csv")]
    assert len(set(feed.rows("_hash, _row"))) == 3


def test_a_workbook_that_is_saved_again_loads_once_but_one_with_another_title_is_no_repeat(world, box):
    def workbook(title, *edits):
        name = write_book(world, Hoja=[[title], ["fecha", "sku", "cantidad"], [date(2026, 7, 1), "a", 1]])
        return mail({"merma.xlsx": (world.folder / edit_book(world, name, *edits)).read_bytes()})

    box.deliver(workbook("Lunes"), workbook("Lunes", ("<sheetData>", "<sheetData> ")), workbook("Martes"))
    loaded = fed(world).load()
    assert (loaded.rows, loaded.attachments) == (1, {"loaded": 1, "repeated": 1, "quarantined": 1})


def test_a_correction_is_quarantined_until_the_feed_gains_a_key(world, box):
    feed = fed(world)
    first, kept = box.deliver(merma("a,30", "b,1"), merma("c,5", day=2))
    feed.load()
    [correction] = box.deliver(merma("a,3"))
    [file] = feed.load().in_quarantine
    assert ("Declare `key`" in file["error"], amounts(feed)) == (True, [("a", 30), ("b", 1), ("c", 5)])

    box.delete(first, kept, correction)
    feed = fed(world, KEY)
    assert (feed.prove(), feed.live("sku, cantidad")) == ({}, [("a", 3), ("b", 1), ("c", 5)])
    # The key may be a mistake, and this row cannot be read again.
    assert feed.rows("cantidad", "_deleted_at IS NOT NULL") == [(30,)]


@pytest.mark.parametrize("has_new_mail", [False, True])
def test_a_feed_that_starts_to_erase_removes_the_rows_that_were_marked(world, box, has_new_mail):
    first, _ = box.deliver(merma("a,30"), merma("a,3"))
    fed(world).load()
    box.delete(first)
    fed(world, KEY).load()
    feed = fed(world, f"{KEY}, deletes: erase")
    assert amounts(feed) == [("a", 3), ("a", 30)]
    box.deliver(*[merma("a,3")] * has_new_mail)
    assert (feed.load().rows, amounts(feed)) == (1, [("a", 3)])


def test_a_column_that_is_left_out_and_a_file_that_is_removed_leave_the_feeds_own_tables(world, box):
    def stored():
        own = (f"{feed.dataset}._consistencia_merma__{name}" for name in ("rows", "journal"))
        return str([world.hand.execute(f"SELECT * FROM {table}") for table in (feed.target, *own)])

    _, removed = box.deliver(merma("private,1"), merma("private,2", "b,n/a", day=2, sender=SOUTH))
    (feed := fed(world)).load()
    assert "private" in stored()
    (feed := fed(world, declared=SHOPS.replace("sku: text, ", ""))).load()
    assert "private" not in stored()

    box.delete(removed)
    feed.run()
    [(its_hash,)] = feed.rows("_hash", f"_from = '{SOUTH}'")
    feed.execute(f"DELETE FROM TARGET WHERE _hash = '{its_hash}'")
    feed.execute(f"DELETE FROM {feed.dataset}._consistencia_merma__rows WHERE _hash = '{its_hash}'")
    feed.execute(f"DELETE FROM {feed.dataset}._consistencia_merma__journal WHERE id = 'file {its_hash}'")
    assert (feed.prove(), SOUTH in stored(), its_hash in stored()) == ({}, False, False)


def test_without_a_date_a_file_that_repeats_a_row_may_be_a_correction(world, box):
    feed = fed(world, declared=SHOPS.replace("fecha: date, ", ""))
    box.deliver(merma("a,30", "b,1"), merma("a,3", "b,1"), merma("a,4", "b,2"))
    assert feed.load().attachments == {"loaded": 2, "quarantined": 1}


def test_a_correction_loads_once_the_earlier_mail_and_its_rows_are_deleted(world, box):
    feed = fed(world)
    first, _ = box.deliver(merma("a,30"), merma("a,3"))
    feed.load()
    feed.execute("DELETE FROM TARGET WHERE TRUE")
    assert (some(feed.run().findings.mended), amounts(feed)) == ({"missing": 1}, [("a", 30)])
    box.delete(first)
    feed.execute("DELETE FROM TARGET WHERE TRUE")
    assert (feed.prove(), amounts(feed)) == ({}, [("a", 3)])


def test_with_a_key_the_later_mail_stands_whichever_mail_is_archived(world, box):
    feed = fed(world, KEY)
    first, _ = box.deliver(merma("a,30", "b,1", name="first"), merma("a,7", sender=SOUTH))
    feed.load()
    [second] = box.deliver(merma("a,3"))
    loaded = feed.load()
    assert (loaded.inserted, loaded.updated, loaded.rows) == (0, 1, 3)
    assert feed.run().findings.counts.coverage.rows["source"].set_aside == {"replaced": 1}

    box.delete(second)
    assert (feed.prove(), amounts(feed)) == ({}, [("a", 3), ("a", 7), ("b", 1)])
    box.delete(first)
    box.deliver(merma("b,2"))
    assert (feed.prove(), amounts(feed)) == ({}, [("a", 3), ("a", 7), ("b", 2)])
    box.deliver(merma("a,30", "b,1", name="again"))
    assert (feed.run().findings.loaded.quarantined, amounts(feed)) == (1, [("a", 3), ("a", 7), ("b", 2)])


def test_an_old_file_that_is_sent_again_undoes_no_correction_and_is_shown(world, box):
    feed = fed(world, KEY)
    box.deliver(merma("a,30", "b,1"), merma("a,30", "b,1"), merma("a,3"), merma("c,1", day=2))
    box.deliver(merma("c,1", "d,1", day=2), merma("c,1", day=2))
    assert feed.prove() == {}
    for again in (forwarded(merma("a,30", "b,1")), merma("a,30", "b,1")):
        box.deliver(again)
        loaded = feed.load()
        assert (amounts(feed)[0], len(loaded.rejected), "sent again" in loaded.in_quarantine[0]["error"]) == (
            ("a", 3),
            1,
            True,
        )
        acknowledge(feed.systems(), world.project, Acknowledgement([], [], feed.feed, "a repeat", "ana"))
        box.deliver(merma("c,1", day=2))
        assert (feed.load().rejected, feed.prove()) == ([], {})

    box.deliver(merma("a,30", "b,1"), mail({"merma.csv": "Vale la primera\n" + csv("a,30", "b,1")}))
    assert (feed.prove(), amounts(feed)[0]) == ({}, ("a", 30))


@pytest.mark.parametrize("was_loaded", [False, True])
def test_an_attached_older_mail_does_not_beat_the_correction_that_carries_it(world, box, was_loaded):
    older, feed = merma("a,5", "b,1"), fed(world, KEY)
    box.deliver(*[older] * was_loaded, mail({"merma.csv": csv("a,50"), "anterior.eml": older}))
    assert (feed.load().quarantined, amounts(feed)) == (0, [("a", 50), ("b", 1)])


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_key_that_two_files_of_one_mail_have_is_quarantined(world, box, is_zipped):
    files = {"merma_n.csv": csv("a,1", "b,2"), "merma_s.csv": csv("a,7")}
    box.deliver(mail({"todo.zip": zipped(files)} if is_zipped else files))
    feed = fed(world, KEY)
    assert (feed.load().quarantined, amounts(feed)) == (2, [("b", 2)])
    feed = fed(world, "key: [fecha, sku, _file]")
    assert (feed.prove(), amounts(feed)) == ({}, [("a", 1), ("a", 7), ("b", 2)])
    with pytest.raises(Refused, match="in one file or mail"):
        fed(world, KEY).load()


def test_a_mail_that_is_found_late_does_not_replace_a_later_one(world, box):
    feed = fed(world, "key: [fecha, sku]")
    [spam] = box.deliver(merma("a,30", "b,1"), labels=["SPAM"])
    box.deliver(merma("a,3", sender=SOUTH))
    feed.load()
    box.remove_label(spam, "SPAM")
    assert (feed.load().inserted, amounts(feed)) == (1, [("a", 3), ("b", 1)])


def test_a_key_that_would_lose_rows_is_refused_and_a_row_that_it_cannot_name_is_quarantined(world, box):
    box.deliver(merma("a,1", "b,2"))
    fed(world).load()
    with pytest.raises(Refused, match="does not tell the rows apart"):
        fed(world, "key: fecha").load()
    with pytest.raises(Refused, match="nota cannot be in `key`"):
        fed(world, "key: nota")
    feed = fed(world, KEY)
    box.deliver(merma("c,1", "c,2", ",3", "d,4", day=2))
    assert (feed.load().quarantined, amounts(feed)) == (3, [("a", 1), ("b", 2), ("d", 4)])
    with pytest.raises(Refused, match="would count again"):
        fed(world).load()


@pytest.mark.parametrize("key", ["", KEY])
def test_a_file_whose_bad_row_is_corrected_counts_once_and_leaves_the_quarantine(world, box, key):
    feed = fed(world, key)
    box.deliver(merma("a,1", "b,n/a", "a2,1", name="first"))
    assert feed.run(dry_run=True).findings.loaded.quarantined == 1
    assert [row["records"] for row in feed.load().rejected] == [1]
    [row] = world.table("invoices_consistency_quarantine")
    assert (row["source"], json.loads(row["record"])["cantidad"], "cantidad" in row["error"]) == ("merma", "n/a", True)

    box.deliver(merma("a,1", "b,n/a", "a2,1", name="again"), merma("a,1", "b,5", "a2,1", day=2))
    outcome = feed.run()
    assert (outcome.needs_attention, outcome.findings.loaded.rejected) == (True, [])
    box.deliver(merma("a,1", "b,2", "a2,1"))
    assert (feed.load().quarantined, feed.prove()) == (0, {})
    assert feed.rows("sku, cantidad", "fecha = '2026-07-01'") == [("a", 1), ("a2", 1), ("b", 2)]


def test_with_a_key_a_bad_row_is_not_corrected_by_another_row_of_its_day(world, box):
    box.deliver(merma("a,n/a"), merma("b,2"))
    assert fed(world, KEY).load().quarantined == 1


@pytest.mark.parametrize(("key", "records"), [("", 3), (KEY, 1)])
def test_a_file_that_only_leaves_a_bad_row_out_does_not_correct_it(world, box, key, records):
    feed = fed(world, key)
    box.deliver(merma("a,1", "b,n/a", "c,n/a"), merma("a,1", "b,2"))
    assert feed.load().quarantined == records
    box.deliver(merma("a,1", "b,2", "c,3"))
    feed.load()
    assert amounts(feed) == [("a", 1), ("b", 2), ("c", 3)]


@pytest.mark.parametrize(
    ("first", "again", "is_a_correction"),
    [
        (["a,1", "b,n/a"], ["b,2", "a,1", "z,9"], True),
        (["a,1", "b,n/a"], ["a,1", "z,9"], False),
        (["a,1", "a,n/a"], ["a,1", "z,9"], False),
        (["a,1", "a,n/a"], ["a,1", "a,1"], True),
        (["b,n/a", "b,n/a"], ["b,2", "z,9"], False),
        (["a,1", "b,n/a"], ["a,1", "TOTAL,1"], False),
        (["a,1", "b,2,slipped"], ["a,1", "b,2"], True),
    ],
)
def test_a_bad_row_is_corrected_only_by_a_new_row_that_has_its_readable_cells(
    world, box, first, again, is_a_correction
):
    box.deliver(merma(*first), merma(*again))
    outcomes = {"loaded": 1, "replaced": 1} if is_a_correction else {"loaded": 1, "quarantined": 1}
    assert fed(world).load().attachments == outcomes


@pytest.mark.parametrize("key", ["", KEY])
def test_a_total_that_was_wrong_is_corrected_by_one_that_adds_up(world, box, key):
    feed, rows = fed(world, key), csv("a,1", "b,2")
    box.deliver(mail({"merma.csv": f"{rows}\n,TOTAL,4"}))
    assert feed.load().quarantined == 1
    box.deliver(mail({"merma.csv": f"{rows}\n,TOTAL,3"}))
    assert (feed.load().quarantined, amounts(feed)) == (0, [("a", 1), ("b", 2)])


@pytest.mark.parametrize("either_world", ["duckdb"], indirect=True)
@pytest.mark.parametrize(("key", "loaded", "records"), [("", ["a"], 2), (f", {KEY}", ["a", "z"], 1)])
def test_the_command_still_shows_a_bad_row_that_was_swapped_for_another(world, box, key, loaded, records):
    def load():
        result = world.cli("run", "merma", "--load-only", "--json", MAIL_URL=box.url)
        skus = [row["sku"] for row in world.hand.execute("SELECT sku FROM raw.merma ORDER BY sku")]
        return result.returncode, json.loads(result.stdout)["quarantined"], skus

    world.declare(f"{{layers: {{}}, feeds: {{merma: {{{' '.join(SHOPS.split())}, target: raw.merma{key}}}}}}}")
    box.deliver(merma("a,1", "b,n/a"))
    assert load() == (1, 1, ["a"])
    box.deliver(merma("a,1", "z,9"))
    assert load() == (1, records, loaded)


def test_a_file_with_only_a_header_replaces_nothing(world, box):
    name = "merma 2026-07-01.csv"
    box.deliver(mail({name: "fecha,sku\n2026-07-01,a"}), merma(file=name), merma("a,n/a"), merma())
    assert fed(world).load().quarantined == 2


def test_with_a_key_a_bad_row_can_be_sent_again_alone(world, box):
    feed = fed(world, KEY)
    box.deliver(merma("a,1", "b,n/a", "c,n/a"), merma("b,2", file="merma bis.csv"))
    assert (feed.load().quarantined, amounts(feed)) == (1, [("a", 1), ("b", 2)])


@pytest.mark.parametrize(
    ("name", "day", "is_replaced"),
    [
        ("merma", 1, False),
        ("merma tienda 100234", 1, False),
        ("merma formato 2026-07-01", 2, False),
        ("merma 2026-07-01", 1, True),
        ("merma 1.7.26", 1, True),
        ("merma_20260701", 1, True),
    ],
)
def test_an_unreadable_file_is_replaced_only_by_one_that_is_evidently_of_its_day(world, box, name, day, is_replaced):
    feed, readable = fed(world), {"day": day, "file": f"{name}.csv"}
    box.deliver(mail({f"{name}.xls": b"\xd0\xcf\x11\xe0"}), merma("b,1", sender=SOUTH, **readable))
    assert feed.load().quarantined == 1
    box.deliver(merma("a,1", **readable))
    assert feed.load().quarantined == (0 if is_replaced else 1)


def test_a_file_with_no_good_row_and_no_date_is_not_replaced_by_the_next_of_its_name(world, box):
    box.deliver(mail({"merma.csv": "fecha,sku,cantidad\nayer,a,1"}), merma("b,2", day=2))
    assert fed(world).load().quarantined == 1


def test_a_file_that_failed_authentication_is_not_replaced_by_one_with_other_cells(world, box):
    box.deliver(merma("a,1", above=FORGED), merma("b,2", day=2))
    assert fed(world).load().quarantined == 1


def test_a_mail_that_failed_authentication_is_quarantined_and_changes_nothing(world, box):
    feed = fed(world, KEY)
    box.deliver(merma("a,30"), merma("a,3"), merma("a,30", above=FORGED), merma("b,1", file="merma2.csv", above=FORGED))
    loaded = feed.load()
    assert (["authentication" in file["error"] for file in loaded.in_quarantine], amounts(feed)) == (
        [True] * 2,
        [("a", 3)],
    )
    box.deliver(merma("b,1", file="merma2.csv"))
    assert (feed.load().quarantined, amounts(feed)) == (1, [("a", 3), ("b", 1)])


def test_every_attachment_and_every_row_is_accounted_for(world, box):
    titled = "Merma de julio\nfecha,sku,cantidad,nota\n2026-07-01,a,2,x\n2026-07-01,b,n/a,\n,,,fin\n,TOTAL,2,\n"
    box.deliver(
        mail({"merma 02/12/2026.csv": titled, "logo.png": b"\x89PNG"}),
        forwarded(mail({"todo.zip": zipped({"merma.csv": csv("c,1"), "notas.txt": ""})})),
        merma("c,1"),
        mail({"winmail.dat": b"\x78\x9f\x3e\x22"}),
        mail({}),
    )
    findings = (feed := fed(world)).run().findings
    coverage = findings.counts.coverage
    assert feed.rows("sku, _file") == [("a", "merma 02/12/2026.csv"), ("c", "merma.csv")]
    assert findings.loaded.attachments == {"loaded": 2, "repeated": 1, "quarantined": 1, "not_matching": 2}
    assert coverage.notes == [
        "The mailbox has 6 attachments: 2 loaded, 1 repeated, 1 quarantined, 2 not matching the pattern."
    ]
    set_aside = {"above_header": 1, "empty": 1, "quarantined": 1, "total": 1}
    assert coverage.rows["source"].model_dump() == {"read": 6, "judged": 2, "set_aside": set_aside}
    assert coverage.columns.left_out == ["nota"]


def test_a_proof_counts_the_sheets_that_were_not_read(world, box):
    name = write_book(world, Hoja=[["fecha", "sku", "cantidad"], [date(2026, 7, 1), "a", 1]], Notas=[["nada"]])
    box.deliver(mail({"merma.xlsx": (world.folder / name).read_bytes()}))
    assert fed(world).run().findings.counts.coverage.notes[-1].endswith("leaves out 1 other sheet.")


def test_attachments_that_do_not_add_up_load_nothing(world, box, monkeypatch):
    box.deliver(merma("a,1"))
    monkeypatch.setattr(attachments, "contents_of", lambda mail, pattern: Contents([], found=1))
    with pytest.raises(InvalidFindings, match="1 attachment, and 0 are accounted for"):
        (feed := fed(world)).load()
    assert feed.types() is None


def test_an_acknowledgement_lasts_until_its_day_and_covers_no_other_file(world, box):
    box.deliver(merma("a,n/a"))
    feed = fed(world)
    feed.load()
    request = Acknowledgement([], [], feed.feed, "known", "ana", until=(world.now + DAY).date())
    acknowledge(feed.systems(), world.project, request)
    box.deliver(merma("b,n/a", day=2))
    assert feed.load().quarantined == 1
    world.now += 3 * DAY
    assert feed.load().quarantined == 2


def test_an_empty_file_that_was_acknowledged_does_not_cover_the_next_days(world, box):
    box.deliver(mail({"merma.csv": ""}))
    (feed := fed(world)).load()
    acknowledge(feed.systems(), world.project, Acknowledgement([], [], feed.feed, "known", "ana"))
    box.deliver(mail({"merma.csv": ""}))
    loaded = feed.load()
    assert (loaded.quarantined, len(loaded.rejected)) == (1, 1)


def test_many_rejections_are_a_short_list(world, box):
    box.deliver(*(merma(*[f"{n},n/a"] * 3, file=f"merma{n}.csv") for n in range(22)))
    assert [row["records"] for row in fed(world).load().rejected] == [3] * 20 + [6]


def test_a_proof_from_a_new_home_mends_the_copy_and_downloads_only_what_it_has_lost(world, box):
    box.deliver(*(merma(f"{sku},1", day=day) for day, sku in enumerate("abcde", 1)), mail({"logo.png": "x"}))
    (feed := fed(world)).load()
    expected, gets = feed.live("sku, cantidad, _from"), box.gets
    if world.settings.gcp_project_id:  # DuckDB's file is in the home.
        world.given["consistencia_home"] = world.folder / "another"
    feed.execute("DELETE FROM TARGET WHERE sku = 'a'")
    feed.execute("UPDATE TARGET SET _from = NULL WHERE sku = 'b'")
    feed.execute("INSERT INTO TARGET SELECT * FROM TARGET WHERE sku = 'c'")
    feed.execute("UPDATE TARGET SET _hash = 'stray' WHERE sku = 'd'")
    assert feed.prove() == {"missing": 2, "different": 1, "duplicated": 1, "surplus": 1}
    assert (feed.live("sku, cantidad, _from"), box.gets, len(world.table("feed_mended"))) == (expected, gets, 5)

    world.hand.execute(f"UPDATE {feed.dataset}._consistencia_merma__rows SET c2 = '9' WHERE c1 = 'e'")
    assert (feed.prove(), feed.live("sku, cantidad, _from"), box.gets) == ({}, expected, gets + 1)


@pytest.mark.parametrize("table", ["_consistencia_merma", "_consistencia_merma__journal", "_consistencia_merma__rows"])
def test_a_feed_that_loses_one_of_its_own_tables_loads_nothing_twice(world, box, table):
    feed = fed(world, KEY)
    *_, archived = box.deliver(merma("a,30"), merma("a,30", sender=SOUTH), merma("a,3", name="later"))
    feed.load()
    box.delete(archived)
    world.hand.execute(f"DROP TABLE {feed.dataset}.{table}")
    assert (feed.prove(), amounts(feed)) == ({}, [("a", 3), ("a", 30)])


def test_a_load_that_fails_or_is_overtaken_loses_and_repeats_nothing(world, box, monkeypatch):
    feed, write = fed(world, KEY), (engine := type(world.systems().warehouse)).write
    box.deliver(merma("a,30"))
    feed.load()
    box.deliver(merma("a,3", "b,n/a"))

    def failing(warehouse, change):
        write(warehouse, replace(change, statements=[*change.statements, Query("fail", "SELECT ERROR('made up')")]))

    def overtaken(warehouse, change):
        monkeypatch.setattr(engine, "write", write)
        feed.load()
        write(warehouse, change)

    monkeypatch.setattr(engine, "write", failing)
    with pytest.raises(SystemFault):
        feed.load()
    assert amounts(feed) == [("a", 30)]
    monkeypatch.setattr(engine, "write", overtaken)
    assert (feed.load().quarantined, amounts(feed)) == (1, [("a", 3)])
    assert len(world.table("invoices_consistency_quarantine")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("either_world", ["duckdb"], indirect=True)
def test_a_proof_of_a_thousand_mails_asks_gmail_for_none_of_them(world, box):
    box.deliver(*(merma("a,1", file=f"merma{n}.csv") for n in range(1000)))
    feed = fed(world)
    assert feed.load().rows == 1000
    feed.execute("DELETE FROM TARGET WHERE TRUE")
    asked = len(box.requests)
    assert (feed.prove(), len(box.requests) - asked < 10) == ({"missing": 1000}, True)


def test_a_dropped_copy_is_made_again(world, box):
    box.deliver(merma("a,1"))
    (feed := fed(world)).load()
    feed.execute("DROP TABLE TARGET")
    assert (feed.load().inserted, amounts(feed)) == (1, [("a", 1)])


def test_a_new_declaration_reads_old_mail_again(world, box):
    noted = "fecha,sku,cantidad,nota\n2026-07-01,a,1,x\n"
    box.deliver(
        mail({"merma.csv": noted, "merma firmada.pdf": "%PDF"}), merma("b,2", day=2), mail({"merma.csv": noted}, SOUTH)
    )
    assert fed(world, declared=MERMA).load().quarantined == 1
    wider = SHOPS.replace("merma*", "merma*.csv").replace("cantidad: decimal", "nota: text")
    loaded = (feed := fed(world, declared=wider)).load()
    assert (loaded.added_columns, [file["error"][:32] for file in loaded.in_quarantine]) == (
        ["nota"],
        ["merma.csv: it has no column nota"],
    )
    assert feed.live("sku, nota, cantidad") == [("a", "x", None), ("a", "x", None), ("b", None, None)]
    assert ["emptied: cantidad" in news for news in feed.news()] == [True]
    with pytest.raises(Refused, match="The type of nota has changed"):
        fed(world, declared=wider.replace("nota: text", "nota: integer")).load()


def test_a_check_is_counted_again_when_its_column_is_emptied(world, box):
    box.deliver(merma("a,1"))
    check = "checks: {has_sku: sku IS NOT NULL}"
    assert fed(world, check).load().checks["has_sku"]["failing"] == 0
    narrower = fed(world, check, SHOPS.replace("sku: text, ", ""))
    assert (narrower.load().checks["has_sku"]["failing"], narrower.rows("sku")) == (1, [(None,)])


def test_a_new_declaration_alerts_only_the_rows_that_fail_in_a_new_way(world, box):
    box.deliver(mail({"merma.csv": "fecha,sku,cantidad,cajas\n2026-07-01,a,n/a,1\n2026-07-01,b,1,n/a"}))
    assert len(fed(world).load().rejected) == 1
    loaded = fed(world, declared=SHOPS.replace("sku: text", "cajas: integer")).load()
    assert (loaded.quarantined, ["cajas is not" in row["error"] for row in loaded.rejected]) == (2, [True])


def test_a_load_says_where_an_emptied_column_stays_and_the_manuals_statement_removes_it(world, box):
    box.deliver(merma("private,n/a", "private,1,2"))
    fed(world).load()
    feed, table = fed(world, declared=SHOPS.replace("sku: text, ", "")), "invoices_consistency_quarantine"
    assert table in feed.load().changes[-1]
    has_it = """STRPOS(record, '"sku":') > 0 OR STRPOS(record, '"_cell_') > 0"""
    world.hand.execute(f"DELETE FROM {world.settings.report_dataset}.{table} WHERE source = 'merma' AND ({has_it})")
    assert (feed.run().findings.loaded.quarantined, "private" in str(world.table(table))) == (2, False)


def test_a_column_can_have_another_name_in_the_copy(world, box):
    box.deliver(mail({"merma.csv": "fecha,sku,Precio ($)\n2026-07-01,a,1"}))
    feed = fed(world, "key: sku, rename: {precio ($): precio, sku: producto}", SHOPS.replace("cantidad", "precio ($)"))
    assert (feed.prove(), feed.rows("producto, precio")) == ({}, [("a", 1)])
    with pytest.raises(Refused, match="names that are not taken"):
        fed(world, "rename: {sku: _from}")


@pytest.mark.parametrize("odd", [b"\x81", b"\xc3\xb1\xff", b"\0"])
def test_bytes_that_are_no_text_stop_no_other_file(world, box, odd):
    header, row = b"fecha,sku,cantidad", b"\n2026-07-01,a,1"
    files = [
        odd + b"\n" + header + row,
        header + b"," + odd + row + b",",
        header + row + odd,
        header + row + b"," + odd,
    ]
    box.deliver(*(mail({f"merma{n}.csv": content}) for n, content in enumerate(files)), merma("z,1"))
    feed = fed(world)
    assert sum(feed.load().attachments.values()) == 5
    assert feed.rows("sku")[-1] == ("z",)


def test_every_type_reaches_the_copy_unchanged(world, box):
    types = "i: integer, d: decimal, f: float, t: timestamp, h: time, b: boolean"
    cells = f"{2**63 - 1},{'9' * 18}.000000001,0.30000000000000004,2026-07-27T01:02:03.000004Z,14:30,sí"
    box.deliver(mail({"merma.csv": f"i,d,f,t,h,b\n{cells}\n1,,,,,"}))
    feed = fed(world, declared=SHOPS.replace("fecha: date, sku: text, cantidad: decimal", types))
    moment = datetime(2026, 7, 27, 1, 2, 3, 4, UTC)
    assert feed.prove() == {}
    assert feed.rows("i, d, f, t, CAST(h AS STRING) AS h, b") == [
        (1, None, None, None, None, None),
        (2**63 - 1, Decimal(f"{'9' * 18}.000000001"), 0.30000000000000004, moment, "14:30:00", True),
    ]


def test_mail_that_moves_to_another_folder_of_imap_is_neither_new_nor_later(world, dovecot):
    imap, sent = connect(world, ImapMailbox(dovecot)), [merma("a,30", name="first"), merma("a,3", name="later")]
    imap.deliver(*sent)
    feed = fed(world, KEY)
    assert feed.load().rows == 1
    imap.deliver(sent[0], folder="Otra")
    connect(world, imap, imap.url_with("Otra"))
    assert (feed.prove(), amounts(feed)) == ({}, [("a", 3)])


@pytest.mark.always_on_bigquery
@pytest.mark.parametrize("either_world", ["bigquery"], indirect=True)
def test_a_load_with_nothing_new_runs_no_job_and_still_shows_the_quarantine(world, box, monkeypatch):
    box.deliver(merma("a,1", "b,n/a"))
    (feed := fed(world, "checks: {small: cantidad < 1}")).load()
    jobs, gets = JobCounter(monkeypatch), box.gets
    loaded = feed.load()
    assert (jobs.all, box.gets, loaded.rows, loaded.quarantined) == ([], gets, 1, 1)
    assert loaded.checks["small"]["failing"] == 1
