"""The one place that brings `health`, the two views of gaps and the layers' checks up to date.

A session calls `refresh_pages` as it ends, if it may have changed the state, and whether it worked or failed. By then
its runs have their rows in the ledgers. Everything is worked out from one reading, which is what `status` reads too.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import cast

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, describe
from consistencia_assets.core.locks import file_lock
from consistencia_assets.defs.assets.gap_assets import metadata_by_view, persistence_result, upstream_of_views
from consistencia_assets.defs.assets.health import (
    CERTIFIED_CHECK,
    HealthPage,
    health_page,
    page_without_the_ledgers,
    upstream_of_health,
)
from consistencia_assets.defs.assets.keys import PERSISTENT_KEY, health_key, result_key
from consistencia_assets.defs.assets.side_assets import table_key
from consistencia_assets.defs.checks import checks, table_checks, target_check
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.state.dry_runs import DryRuns
from consistencia_assets.defs.state.pages import Pages
from consistencia_assets.defs.state.since_the_run import note_gaps_of_the_run, show_change_since_the_run
from consistencia_assets.tracking.english_views import GAPS_VIEW
from consistencia_assets.tracking.health import Health, read_health
from consistencia_assets.tracking.layers.layer import Layer, gaps_of

# Under this key the instance keeps a digest of what each layer's checks were last worked out from. Working them out
# takes several queries for each layer, which the digest spares. If it is lost, they are only worked out once more.
_DIGESTS_KEY = "consistencia/pages"
# The entry among those digests for the checks of the feeds' tables. No layer's name has a space in it.
_TABLES = "feed tables"
# In place of a digest, this has the next refresh try again what this one failed to report.
_OUT_OF_DATE = "out of date"


def refresh_pages(consistencia: Session, pages: Pages) -> None:
    """Reads the state, and reports whatever Dagster shows otherwise. A failure here is only announced."""
    storage = pages.instance.daemon_cursor_storage
    # Without the lock, a run that read first could report last.
    lock = file_lock(consistencia.settings.consistencia_home, "asset-pages", wait=timedelta(minutes=5))
    with _announcing_a_failure(consistencia, "The assets' pages"), lock:
        digests = json.loads(storage.get_cursor_values({_DIGESTS_KEY}).get(_DIGESTS_KEY, "{}"))
        if consistencia.may_have_changed_the_state or _have_loads_changed_anything(consistencia, pages, digests):
            storage.set_cursor_values({_DIGESTS_KEY: json.dumps(_refresh(consistencia, pages, digests))})


@contextmanager
def _announcing_a_failure(consistencia: Session, what: str) -> Iterator[None]:
    try:
        yield
    except (ConsistenciaError, OSError) as error:
        consistencia.systems.announce(f"{what} were not brought up to date: {describe(error)}")


def refresh_after_news(consistencia: Session, instance: dg.DagsterInstance) -> None:
    """For the sensor and `tick`, once they have alerted on what no run has, such as a killed run or a stale layer."""
    consistencia.note_a_change()
    refresh_pages(consistencia, Pages(instance))


def _have_loads_changed_anything(consistencia: Session, pages: Pages, digests: dict[str, str]) -> bool:
    """Whether loads that all worked call for a reading. They are frequent, so this asks only the instance.

    They do if a check of some table has changed, or if a layer is in doubt, which a load may have ended.
    """
    certified = dg.AssetCheckKey(health_key(consistencia.setup.prefix), CERTIFIED_CHECK)
    shown = pages.shown_checks([certified]).get(certified)
    return not (shown and shown.passed) or digests.get(_TABLES) != _digest_of_tables(consistencia, pages)


def _refresh(consistencia: Session, pages: Pages, digests: dict[str, str]) -> dict[str, str]:
    """Reports every page from one reading, and returns the new digests."""
    try:
        # A warehouse that has just failed twice is not waited for again.
        is_down, layers = consistencia.warehouse_is_down, consistencia.project.layers
        found = None if is_down else read_health(consistencia.systems, layers, closed_gaps_too=True)
    except (ConsistenciaError, OSError):
        found = None
    if found is None:
        _show_health(page_without_the_ledgers(consistencia), consistencia, pages)
        return digests
    # Counts that have not changed are kept, and with them whatever has been read for them.
    if found.gaps == consistencia.latest_gap_counts:
        found = replace(found, gaps=consistencia.latest_gap_counts)
    # The layers' checks and the run's alerts take their counts from here.
    consistencia.latest_gap_counts = found.gaps
    try:
        return _refresh_all_but_health(found, consistencia, pages, digests)
    finally:
        # Whatever has failed, an earlier "All is well" must not stand.
        _show_health(health_page(found, consistencia, pages.instance), consistencia, pages)


def _show_health(page: HealthPage, consistencia: Session, pages: Pages) -> None:
    (metadata, results), key = page, health_key(consistencia.setup.prefix)
    pages.show_metadata(key, metadata, upstream_of_health(consistencia.project))
    pages.show_checks(key, results)


def _refresh_all_but_health(
    found: Health, consistencia: Session, pages: Pages, digests: dict[str, str]
) -> dict[str, str]:
    """Returns the new digests. A page that cannot be reported does not keep the others from it."""
    systems, layers = consistencia.systems, consistencia.project.layers
    new = dict.fromkeys([*(layer.name for layer in layers), _TABLES], _OUT_OF_DATE)
    dry_runs = DryRuns.of(pages.instance, found)
    # Every run ends here, so all the layers' checks are fetched at once.
    shown = pages.shown_checks(spec.key for layer in layers for spec in checks.result_specs(layer))
    intact = {key.asset_key for key in shown} - {key.asset_key for key, result in shown.items() if result is None}
    for layer in layers:
        with _announcing_a_failure(consistencia, f"The checks of {layer.name}"):
            is_intact = result_key(layer) in intact
            new[layer.name] = _refresh_layer(layer, found, dry_runs, consistencia, pages, digests, is_intact=is_intact)
    with _announcing_a_failure(consistencia, "The checks of the feeds' tables"):
        _refresh_quarantines(found, consistencia, pages)
        new[_TABLES] = _digest_of_tables(consistencia, pages)
    with _announcing_a_failure(consistencia, "The pages of the gaps"):
        # Before any run has published, no gap is known, which is not the same as there being none.
        if gaps_of(systems, layers).exist:
            _create_missing_views(consistencia)
            for view, counts in metadata_by_view(found.gaps, found.acknowledged, consistencia).items():
                pages.show_metadata(view, counts, upstream_of_views(layers)[view])
            pages.show_checks(PERSISTENT_KEY, [persistence_result(found.gaps, consistencia)])
    return new


def _create_missing_views(consistencia: Session) -> None:
    """A failed check gives a query of a view that earlier releases did not make. Looking for it takes no query."""
    # Views that are still due have just failed to be made.
    if consistencia.views_are_fresh or consistencia.views_are_due or consistencia.must_leave_the_report:
        return
    with _announcing_a_failure(consistencia, "The report's views"):
        if not consistencia.systems.report_dataset.stored_columns(GAPS_VIEW):
            consistencia.refresh_views()


def _refresh_layer(
    layer: Layer,
    found: Health,
    dry_runs: DryRuns,
    consistencia: Session,
    pages: Pages,
    digests: dict[str, str],
    *,
    is_intact: bool,
) -> str:
    """Reports the checks of the layer's result, and how its gaps have changed, if needed. Returns its new digest.

    `is_intact` says that each of those checks shows a result now.
    """
    last_run = next((health.last_run for health in found.layers if health.layer.name == layer.name), None)
    gaps = found.gaps.open_by_group(layer.name)
    digest = _digest((last_run and (last_run.run_id, last_run.resultado), sorted(map(repr, gaps))))
    concluded, has_changed = consistencia.concluded.get(layer.name), layer.name in consistencia.changed_layers
    # The page of a layer that has never been compared stays empty.
    if not (last_run or gaps or concluded or has_changed or digests.get(layer.name)):
        return ""
    if concluded:
        note_gaps_of_the_run(layer, concluded.gaps, pages)
    if concluded and concluded.dry_run:
        dry_runs.note(layer.name, result_key(layer), concluded.dry_run)
    if concluded and concluded.gaps == gaps:
        results = concluded.results
    elif concluded or has_changed or digest != digests.get(layer.name) or not is_intact:
        results = checks.results(layer, consistencia, None)
    else:
        return digest
    in_run = not (concluded and concluded.is_a_dry_run)
    results = dry_runs.added_to(layer.name, results)
    pages.show_checks(result_key(layer), results, in_run=in_run)
    for on_target in target_check.results(layer, results):
        _show_on_the_target(on_target, pages)
    show_change_since_the_run(layer, gaps, pages)
    return digest


def _show_on_the_target(result: dg.AssetCheckResult, pages: Pages) -> None:
    """Reports the check on another project's asset, unless it shows that verdict already, perhaps with more to say."""
    key = dg.AssetCheckKey(cast(dg.AssetKey, result.asset_key), str(result.check_name))
    shown = pages.shown_checks([key]).get(key)
    if not (shown and (shown.passed, shown.metadata) == (result.passed, result.metadata)):
        pages.show_checks(key.asset_key, [result], in_run=False)


def _refresh_quarantines(found: Health, consistencia: Session, pages: Pages) -> None:
    """Reports the check on each mail feed's quarantine, which an acknowledgement changes with no load."""
    for feed in consistencia.project.feeds:
        if feed.has_quarantine:
            files = found.quarantine.get(feed.name, [])
            result = table_checks.quarantine_result(feed, consistencia.systems, files, consistencia.setup.prefix)
            # A check that shows nothing belongs to a feed that has never loaded, or whose last load failed.
            key = dg.AssetCheckKey(table_key(feed), str(result.check_name))
            if pages.shown_checks([key]).get(key):
                pages.show_checks(table_key(feed), [result])


def _digest_of_tables(consistencia: Session, pages: Pages) -> str:
    specs = [spec for feed in consistencia.project.feeds for spec in table_checks.specs(feed, table_key(feed))]
    shown = pages.shown_checks(spec.key for spec in specs)
    return _digest([(check := shown.get(spec.key)) and (check.passed, check.description) for spec in specs])


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
