"""What could fool the kept listing. Each hides a loss behind a kept row, which the day's clean run must not believe."""

from contextlib import nullcontext
from unittest.mock import patch

from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.kinds.machine import kill_at, run_beside_another_home
from consistencia_assets_tests.faults.oracle import BIG, DAY, RFCS

_SHARED = [rfc for rfc in RFCS if rfc != BIG]


def _kept(day, size=1, rfcs=RFCS):
    """Healthy invoices whose documents the listing has: today's, or that of an earlier day."""
    if "ingestion" not in day.have_run or day.random.random() < 0.6:
        day.run_cleanly()
    return day.events.healthy(size, rfcs)


def _twin(day, victim, suffix):
    """Fills a new index with the same writes, so with the same numbers, but a wrong value in one document."""
    elk, place = day.world.elk, day.world.elk.place(victim)
    wrong = day.events.spoilt(victim)
    elk.history = [(action, at, wrong if row and at == place else row) for action, at, row in elk.history]
    elk.create_shared(suffix)
    elk.send(elk.history, into=elk.shared + suffix)


def _create_again(day, victim):
    elk = day.world.elk
    elk.call("DELETE", f"/{elk.behind}")
    elk.behind = elk.shared
    _twin(day, victim, "")


def _point_the_alias_to(elk, index, **alias):
    actions = [{"remove_index": {"index": elk.behind}}] * (index != elk.behind)
    elk.call("POST", "/_aliases", {"actions": [*actions, {"add": {"index": index, "alias": elk.shared, **alias}}]})
    elk.behind = index


def _move_the_alias(day, victim):
    suffix = f"_{day.random.randrange(10**9)}"
    _twin(day, victim, suffix)
    _point_the_alias_to(day.world.elk, day.world.elk.shared + suffix)


def _hide_for_a_run(day, meanwhile):
    elk = day.world.elk
    if elk.behind == elk.shared:
        _move_the_alias(day, *day.events.healthy(1, _SHARED))
    hidden, gone = day.events.healthy(2, _SHARED)
    _point_the_alias_to(elk, elk.behind, filter={"bool": {"must_not": {"ids": {"values": [hidden["uuid"]]}}}})
    with meanwhile:
        day.run_cleanly()
    _point_the_alias_to(elk, elk.behind)
    elk.change(delete=[gone])


@fault("ingestion")
def documents_deleted(day):
    day.world.elk.change(delete=_kept(day, day.random.choice([1, 1, 4])))


@fault("ingestion")
def one_deleted_and_one_created(day):
    """The counts stay equal. The new document may repeat a uuid, and so pass for its rewrite."""
    [gone], elk = _kept(day), day.world.elk
    twin = day.events.healthy(1)[0]
    index, uuid, routing = elk.place(twin)
    another = day.events.invoice(gone["issuedat"], rfc=gone["rfc"])
    elk.change(delete=[gone], put=[day.random.choice([another, {**twin, "place": (index, f"{uuid} again", routing)}])])


@fault("ingestion")
def document_rewritten(day):
    """With a wrong value and the same updatedat, and perhaps to a date outside the window."""
    [victim] = _kept(day)
    day.world.elk.change(
        put=[{**day.events.spoilt(victim), "issuedat": victim["issuedat"] - day.random.choice([0, 200]) * DAY}]
    )


@fault("ingestion")
def segments_merged(day):
    (gone, wrong), elk = _kept(day, 2), day.world.elk
    elk.change(delete=[gone], put=[day.events.spoilt(wrong)])
    elk.call("POST", f"/{elk.shared}*/_forcemerge?max_num_segments=1")
    elk.call("POST", f"/{elk.shared}*/_refresh")


@fault("ingestion")
def writes_not_refreshed(day):
    """They have their numbers before a listing, and show only after it."""
    (gone, wrong), elk = day.events.healthy(2), day.world.elk
    elk.change(delete=[gone], put=[day.events.spoilt(wrong), day.events.invoice()], refresh=False)
    day.run_cleanly()
    elk.call("POST", f"/{elk.shared}*/_refresh")


@fault("ingestion")
def index_closed_and_opened(day):
    """Later writes have a higher term."""
    (gone, wrong), elk = _kept(day, 2, _SHARED), day.world.elk
    elk.call("POST", f"/{elk.behind}/_close")
    elk.call("POST", f"/{elk.behind}/_open?wait_for_active_shards=1")
    elk.change(delete=[gone], put=[day.events.spoilt(wrong)])


@fault("ingestion")
def index_created_again(day):
    _create_again(day, *_kept(day, 1, _SHARED))


@fault("ingestion")
def alias_moved(day):
    _move_the_alias(day, *_kept(day, 1, _SHARED))


@fault("ingestion")
def index_replaced_during_a_run(day):
    """After the run has read what the index is, and before it opens a point in time."""
    [victim], elk = _kept(day, 1, _SHARED), day.world.elk
    replace = day.random.choice([_create_again, _move_the_alias]) if elk.behind == elk.shared else _create_again
    with elk.before_a_point_in_time(lambda: replace(day, victim)):
        day.command()


@fault("ingestion")
def alias_filter_changed(day):
    """Old numbers appear just as others go."""
    _hide_for_a_run(day, nullcontext())


@fault("ingestion")
def numbers_appear_late(day):
    """As writes that end after later ones do. A filter that the run cannot know of stands in for the delay."""
    _hide_for_a_run(day, day.world.elk.concealing_filters())


@fault("ingestion")
def index_shrunk(day):
    """Two shards become one, in which their documents keep their numbers, so that those repeat."""
    elk = day.world.elk
    _move_the_alias(day, *day.events.healthy(1, _SHARED))
    settings = {"index.number_of_shards": 1, "index.number_of_replicas": 0, "index.blocks.write": None}
    elk.call("PUT", f"/{elk.behind}/_block/write")
    elk.call("POST", f"/{elk.behind}/_shrink/{elk.behind}_1?wait_for_active_shards=1", {"settings": settings})
    _point_the_alias_to(elk, f"{elk.behind}_1")
    gone, wrong = day.events.healthy(2, _SHARED)
    day.run_cleanly()
    elk.change(delete=[gone], put=[day.events.spoilt(wrong)])


@fault("ingestion")
def snapshot_restored(day):
    """The numbers that were given since the snapshot then go to other writes."""
    elk, victims = day.world.elk, day.events.healthy(2, _SHARED)
    repository, index, writes = f"/_snapshot/{elk.shared}", {"indices": elk.behind}, len(elk.history)
    elk.call("PUT", repository, {"type": "fs", "settings": {"location": f"{elk.shared}-{writes}"}})
    elk.call("PUT", f"{repository}/early?wait_for_completion=true", index)
    elk.change(put=victims)
    day.run_cleanly()
    elk.call("POST", f"/{elk.behind}/_close")
    elk.call("POST", f"{repository}/early/_restore?wait_for_completion=true", index)
    elk.call("DELETE", repository)
    del elk.history[writes:]
    elk.change(put=map(day.events.spoilt, victims))


@fault("ingestion")
def mapping_changed(day):
    [victim], elk = _kept(day), day.world.elk
    elk.change(put=[{**day.events.spoilt(victim), f"field_{day.random.randrange(10**9)}": 1}])


@fault("ingestion")
def columns_changed(day):
    """A value is wrong in a column that one listing leaves out, or has in another place."""
    [victim], columns = day.events.healthy(1), day.random.choice(["status", "currency,status", "total,currency,status"])
    day.world.elk.change(put=[day.events.spoilt(victim)])
    with patch.dict(day.world.given, compare_columns=columns):
        day.run_cleanly()


@fault("ingestion")
def kept_tables_damaged(day):
    [gone], world = _kept(day), day.world
    world.elk.change(delete=[gone])
    damages = [
        "DROP TABLE report.consistencia_listado",
        "DROP TABLE report.consistencia_listado_estado",
        "DELETE FROM report.consistencia_listado WHERE MOD(seq_no, 3) = 0",
        "INSERT INTO report.consistencia_listado SELECT * FROM report.consistencia_listado WHERE MOD(seq_no, 3) = 0",
    ]
    with world.warehouse_lock():
        world.hand.execute(day.random.choice(damages))


@fault("ingestion")
def killed_while_it_keeps_the_listing(day):
    gone, wrong = day.events.healthy(2)
    day.world.elk.change(delete=[gone], put=[day.events.spoilt(wrong)])
    kill_at(day, day.random.choice(["keep_state", "forget_documents", "not_yet_kept"]))


@fault("ingestion")
def listing_replaced_by_another_run(day):
    """While this one renews it, or is about to keep its own."""
    gone, wrong = _kept(day, 2)
    day.world.elk.change(delete=[gone], put=[day.events.spoilt(wrong)])
    at, options = (
        day.random.choice(["presumed_numbers", "with_relisted_parts", "write"]),
        day.random.choice([(), ("--full",)]),
    )
    if not run_beside_another_home(day, at, *options).was_struck:  # No listing was of use, so none was renewed.
        assert run_beside_another_home(day, "presumed_numbers", *options).was_struck, "the fault did not strike"
