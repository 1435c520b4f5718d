"""The steps of the source layer."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.run import Run
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.invoices import upstream
from consistencia_assets.invoices.layer import InvoiceLayer, Snapshot, require_truth
from consistencia_assets.invoices.listing import steps
from consistencia_assets.invoices.listing.schemas import (
    RFCS,
    SWEPT,
    SYNTAGE_SNAPSHOT,
    WAREHOUSE_IDS,
    WHOLE_LISTINGS,
    listing_report,
)
from consistencia_assets.invoices.log import Log, within
from consistencia_assets.invoices.source.changes import written_since_by_rfc
from consistencia_assets.invoices.syntage import directory, lookup
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.syntage.values import DOCUMENTED, RequestedValues, as_field
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.invoices.values.check import ValueCheck
from consistencia_assets.invoices.values.columns import SideColumns, rules_between, wanted
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.schemas import OPEN_GAPS
from consistencia_assets.warehouse.interface import Row

REPORT = listing_report(
    "source", "invoices_source_consistency", {"faltantes": "faltantes_bq", "excedente": "excedente_bq"}, windowed=True
)
LOG_IDS = replace(WAREHOUSE_IDS, description="A row per (rfc, id) that the log has in the window.")
LOG = Log(steps.MATCHING, "load_dts DESC, issuedat DESC, updatedat DESC, uuid")


def snapshot_log(work: WorkArea, run: Run) -> int:
    return LOG.snapshot(work, run, LOG_IDS.name, "rfc, id, uuid")


def snapshot_rfcs(work: WorkArea, run: Run) -> int:
    api, counts = work.systems.syntage, steps.warehouse_counts(work)
    ours = {*counts, *(_rfcs_with_gaps(work) if run.is_current else ())}
    with api.session():
        if api.settings.syntage_route == "entities":
            paths = directory.entity_paths(api)
        else:
            paths = directory.taxpayer_paths(run.groups or {*ours, *directory.credential_rfcs(api)})
    since = written_since_by_rfc(work, REPORT, SOURCE.recent_writes(work.systems, run), paths, counts)
    return steps.store_rfcs(work, run.groups or {*ours, *paths}, counts, paths, since)


def snapshot_syntage(work: WorkArea, run: Run) -> int:
    api, rfcs = work.systems.syntage, steps.rfcs_to_sweep(work)
    countable = set()
    if api.settings.source_method == "counts":
        countable = {row["rfc"] for row in rfcs} - _rfcs_to_list_anyway(work, run)
    expected = {row["rfc"]: row["bq_count"] for row in rfcs if row["rfc"] in countable}
    taxpayers = [
        Taxpayer(row["rfc"], row["paths"].split(), expected.get(row["rfc"]), row["escritos_desde"]) for row in rfcs
    ]
    settling = Window(run.run_at - SOURCE.timing.settle_buffer(api.settings), run.run_at)
    sweep = Sweep(api, run.window, _asked(work.systems), settling)
    with api.session():
        rows = steps.store_sweep(work, sweep, taxpayers)
    if not run.groups and not any(taxpayer.known or taxpayer.error for taxpayer in taxpayers):
        route = api.settings.syntage_route
        raise SystemFault("syntage", f"Syntage knows no RFC on the {route} route. {directory.other_route(api)}")
    # Gaps of another account's clients could never be closed, and would make every later run incomplete.
    logged = {row["rfc"] for row in rfcs if row["bq_count"]}
    if logged and not run.groups and not any(one.known or one.error for one in taxpayers if one.rfc in logged):
        raise SystemFault(
            "syntage",
            f"Syntage knows none of the {len(logged):,} RFC(s) of the log's window."
            " Check that SYNTAGE_API_KEY is of the pipeline's account.",
        )
    # With an RFC in error, Syntage's side is not known to be empty, and the run is in doubt anyway.
    if not any(taxpayer.error for taxpayer in taxpayers):
        counted = sum(taxpayer.expected or 0 for taxpayer in taxpayers if taxpayer.only_counted)
        require_truth(rows - sweep.listed_as_changes + counted, run, "syntage", "Syntage")
    return rows


def find(work: WorkArea, run: Run) -> list[Row]:
    check = _value_check(work, Sql("{syntage_snapshot}"))
    steps.find_suspects(work, also=check.suspects(Sql("{invoices/source/listed_values.sql}"), Sql("{warehouse_ids}")))
    LOG.look_again(work, LOG.at_any_date(work, run, LOG_IDS.name, "sought"))
    LOG.find_moved_out(work, LOG_IDS.name)
    _ask_syntage(work, run)
    _judge(work, check)
    detail = steps.conclude(work, REPORT, run, check)
    if check.rules and (counted := sum(row["metodo"] == "conteo" for row in detail)):
        work.systems.announce(
            f"With SOURCE_METHOD=counts, the values of {counted:,} RFC(s) were not compared, except in recent writes."
        )
    return detail


def look_for_gaps(work: WorkArea, run: Run) -> None:
    for schema in (_asked(work.systems).added_to(SYNTAGE_SNAPSHOT), WHOLE_LISTINGS, SWEPT):
        work.load(schema, [])
    steps.MATCHING.gather_sought(work, gaps=steps.GAPS)
    LOG.look_for_gaps(work, run)
    _ask_syntage(work, run)
    differed = {name for columns in work.column("open_gaps", "columnas") for name in (columns or "").split(",")}
    # A few look-ups cannot show that Syntage lacks a column that is named, or that differed.
    known = wanted(work.systems.settings) if work.systems.settings.compare_columns else differed
    check = _value_check(work, Sql("(SELECT * FROM {syntage_answers} WHERE NOT deleted)"), known)
    LOG.judge_gaps(work, run, lambda: _judge(work, check))


def _asked(systems: Systems) -> RequestedValues:
    logged = upstream.LOG.values(systems).fields
    return RequestedValues({name: column for name, column in wanted(systems.settings).items() if column in logged})


def _value_check(work: WorkArea, invoices: Sql, known: Collection[str] = ()) -> ValueCheck:
    """A reply may leave out what is null, so Syntage has a field if it gave a value of it, or gave no invoice."""
    settings, names = work.systems.settings, _asked(work.systems).names
    if not names:
        return ValueCheck(steps.MATCHING, {})
    counts = ", ".join(f"COUNT({column}) AS {column}" for column in names.values())
    text = f"SELECT COUNT(*) AS listed, {counts} FROM {{invoices}}"
    [given] = work.naming(invoices=invoices).select("values_given", text)
    known = {*known, *(DOCUMENTED if settings.compare_columns else ())}
    had = [name for name, column in names.items() if given[column] or name in known or not given["listed"]]
    theirs = SideColumns.among(settings, "Syntage", map(as_field, had))
    return ValueCheck(steps.MATCHING, rules_between(settings, theirs, upstream.LOG.values(work.systems)))


def _judge(work: WorkArea, check: ValueCheck) -> None:
    source = Sql("{invoices/source/true_values.sql}", {"columns": Sql(", ".join(check.rules))})
    only_counted = [row["rfc"] for row in work.read("swept") if row["metodo"] == "conteo"]
    copies = Sql("{invoices/source/copies.sql}", {"latest": LOG.latest_looked}, {"only_counted": only_counted})
    steps.judge(work, check.look(work, source, copies, "copy.load_dts DESC"))
    check.judge_gaps(work)


def _ask_syntage(work: WorkArea, run: Run) -> None:
    """A 404 shows a deletion only if Syntage, in the same look, has other invoices of the log and knows the RFC."""
    api, work = work.systems.syntage, steps.MATCHING.on(work).naming(latest=LOG.latest_looked)
    asked = _asked(work.systems)
    schema = asked.added_to(lookup.ANSWERS)
    work.build("invoices/source/stored.sql")
    work.build("invoices/listing/unlisted.sql")
    answers: list[Row] = []
    if asked.names and work.size("open_gaps") and work.build("invoices/source/arrived.sql") >= lookup.FEWEST_TO_LIST:
        with api.session():
            answers += lookup.ask_by_listing(api, work.read("arrived"), asked)
    asking = work.given(
        most_surplus=steps.MOST_SURPLUS_CANDIDATES,
        compares_values=bool(asked.names),
        listed_again=sorted({answer["rfc"] for answer in answers}),
    )
    if not asking.build("invoices/source/ids_to_ask_for.sql"):
        work.load_rows(schema, answers)
        return
    with api.session():
        answers += lookup.ask(api, work.read("ids_to_ask_for"), run.window, asked)
        work.load_rows(schema, answers)
        if not (rfcs := {answer["rfc"] for answer in answers if answer.get("deleted")}):
            return
        recent = SOURCE.timing.window_at(run.run_at, api.settings)
        dates = Window(min(recent.lower, run.window.lower), ALL_TIME.end)
        controls = within(work, dates).rows("invoices/source/control_ids.sql")
        lookup.require_our_account(api, [row["id_original"] for row in controls])
        unlisted = rfcs - {row["rfc"] for row in work.read("swept") if row["estado"] == "ok"}
        unknown = unlisted - lookup.known_rfcs(api, unlisted)
    if unknown:
        work.systems.announce(f"Syntage does not know {', '.join(sorted(unknown)[:10])}, whose gaps stay open.")
        work.load_rows(schema, [answer for answer in answers if answer["rfc"] not in unknown])


def _rfcs_with_gaps(work: WorkArea) -> set[str]:
    return {row["rfc"] for row in SOURCE.gaps(work.systems).open_by_group()}


def _rfcs_to_list_anyway(work: WorkArea, run: Run) -> set[str]:
    """Those for which equal counts prove nothing: a surplus, or an id that has moved out, may be hiding a loss."""
    work.load(OPEN_GAPS, [])
    steps.MATCHING.gather_sought(work, gaps=steps.GAPS)
    LOG.look_again(work, LOG.at_any_date(work, run, LOG_IDS.name, "sought"))
    LOG.find_moved_out(work, LOG_IDS.name)
    rfcs = {*_rfcs_with_gaps(work), *work.column("moved_out", "rfc")}
    if last := SOURCE.latest_run(work.systems, current=True):
        rfcs |= {row["rfc"] for row in SOURCE.stored_findings(work.systems, last).detail if not row["cuadra"]}
    return rfcs


SOURCE = InvoiceLayer(
    name="source",
    question="Is every invoice of Syntage in the log?",
    sides=("Syntage", "the log"),
    timing=Timing(
        mode="api-source",
        backfill_mode="api-backfill",
        cron="30 6 * * *",
        settle_buffer=lambda settings: timedelta(hours=settings.source_settle_buffer_hours),
    ),
    tables=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_IDS, ("log",), snapshot_log),
        Snapshot("rfcs", RFCS, ("syntage",), snapshot_rfcs),
        Snapshot(
            "syntage_snapshot", SYNTAGE_SNAPSHOT, ("syntage",), snapshot_syntage, (SWEPT.name, WHOLE_LISTINGS.name)
        ),
    ),
    find=find,
    look_for_gaps=look_for_gaps,
    uncomparable={"log": LOG.uncomparable, "syntage": steps.UNCOMPARABLE},
    complete_summary=steps.count_not_compared,
)
