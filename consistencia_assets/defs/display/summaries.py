"""What a run's asset shows first. The labels are numbered, since some pages sort them."""

import re
from collections.abc import Iterable, Sequence
from typing import cast

from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.defs.display.metadata import LABELS, Metadata, numbers, table
from consistencia_assets.feeds.feed import Feed, FeedFindings
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.misfits import describe_misfits
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import Outcome
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment, sql

_FEW = 5
# Any other key may be a person's address or telephone number.
EMPTY_SOURCE = "The source is empty, and so is the copy. There was nothing to prove."
_SURROGATE = re.compile(r'"?(?:\d{1,9}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"?', re.IGNORECASE)


def of_invoices(layer: InvoiceLayer, systems: Systems, outcome: Outcome, keys: Sequence[Row] = ()) -> Metadata:
    findings, report = cast(InvoiceFindings, outcome.findings), layer.report
    of_the_window = (*report.gap_counts.values(), *report.anomaly_counts.values())
    kinds = {name: report.totals[name] for name in report.at_any_date(*of_the_window)}
    gaps = {name: kinds[name] for name in report.at_any_date(*report.gap_counts.values())}
    found = [f"{findings.total(name):,} {LABELS[name].lower()}" for name in kinds if findings.total(name)]
    truth, copy = layer.sides
    result = f"{findings.judged:,} in {truth}. In {copy}: {', '.join(found) or 'nothing missing'}."
    counts = [
        {"what": LABELS[name], "count": findings.total(name), "column": column}
        for name, column in {**kinds, **report.totals}.items()
        if findings.total(name) or name in report.gap_counts.values()
    ]
    shown = [name for name in of_the_window if findings.at_any_date(name)]
    return {
        "1. Result": " ".join(
            filter(None, [f"{show(outcome.run.run_at)}.", result, findings.coverage, findings.doubt])
        ),
        "2. Missing or wrong": findings.found,
        **table("3. Counts", counts),
        **table("4. Worst clients", findings.worst(*shown), _FEW),
        **table("5. A few of the keys", keys, _FEW),
        **table("6. Recent runs with findings", _recent_findings(layer, systems, gaps), 2 * _FEW),
        **_left_out(7, findings.left_out()),
        **numbers(findings.summary),
        "values_compared": findings.values_compared,
    }


def of_comparison(layer: Layer, systems: Systems, outcome: Outcome) -> Metadata:
    findings = cast(ComparisonFindings, outcome.findings)
    counts = findings.counts
    found = ", ".join(f"{count:,} {kind}" for kind, count in counts.kinds.items() if count) or "no difference"
    keys = [
        {"key": row["record_key"], "kind": row["kind"], "column": row["column_name"]}
        for row in findings.sample
        if all(map(_SURROGATE.fullmatch, (row["record_key"] or "").strip("[]").split(",")))
    ]
    sizes = f"{counts.source_rows:,} rows in the source and {counts.target_rows:,} in its copy"
    return {
        "1. Result": f"{show(outcome.run.run_at)}. {sizes}: {found} {counts.extent}."
        + (f" {findings.doubt}" if findings.doubt else ""),
        "2. Findings": counts.found,
        **_left_out(6, counts.coverage.sentences(in_own_words=True) if counts.coverage else ()),
        **table("3. By column", [{"column": name, "keys": n} for name, n in counts.by_column.items()]),
        **table("4. A few of the keys", keys),
        **table(
            "5. Recent runs with findings", _recent_findings(layer, systems, {one: one for one in KINDS}), 2 * _FEW
        ),
        **numbers(counts.row()),
    }


def of_feed(feed: Feed, systems: Systems, outcome: Outcome) -> Metadata:
    findings, shown = cast(FeedFindings, outcome.findings), of_comparison(feed, systems, outcome)
    if outcome.run.dry_run:
        return shown
    mended = {f"mended_{kind}": count for kind, count in findings.mended.items()}
    left = EMPTY_SOURCE if findings.is_empty else f"The copy is proved {findings.counts.extent}."
    if findings.counts.found:
        left = f"{findings.counts.found:,} still differ."
    told = f"{show(outcome.run.run_at)}. {of_a_load(feed, findings.loaded)} {of_mending(feed, findings)} {left}"
    rest = {label: value for label, value in shown.items() if not label.startswith(("1.", "2."))}
    return {"1. Result": told, "2. Mended": sum(findings.mended.values()), **rest, **mended}


def of_a_load(feed: Feed, loaded: Loaded) -> str:
    others = f"{loaded.updated:,} changed" if feed.copy.row_key else f"{loaded.removed:,} removed"
    told = [f"Read {count_of(loaded.read, 'row')}: {loaded.inserted:,} new, {others}."]
    if loaded.held:
        told.append(
            f"The source has shrunk by {count_of(loaded.held, 'row')}, so the copy stays as it is until two proofs"
            f" agree, or until: consistencia run {feed.name} --accept-deletions."
        )
    told += loaded.changes
    if loaded.quarantined:
        told.append(f"Quarantined {loaded.quarantined:,}.")
    if loaded.misfits:
        told.append(describe_misfits(loaded.misfits))
    for name in loaded.retained_columns:
        told.append(
            f"{name} is not copied, and still has the values that an earlier release loaded. To remove them:"
            f" ALTER TABLE {feed.copy.target} DROP COLUMN {name}."
        )
    return " ".join(told)


def of_mending(feed: Feed, findings: FeedFindings) -> str:
    mended = ", ".join(f"{count:,} {kind}" for kind, count in findings.mended.items() if count)
    told = [f"Mended: {mended or 'nothing'}."]
    if findings.held:
        told.append(
            f"The source lacks {count_of(findings.held, 'row')}, which is too many to delete on the word of one proof."
            f" They go when the next proof agrees, or with: consistencia run {feed.name} --accept-deletions."
        )
    if findings.unproved:
        told.append(
            f"{findings.unproved:,} row(s) are of files that the mailbox no longer gives, so they were not proved."
        )
    return " ".join(told)


def _left_out(number: int, sentences: Iterable[str]) -> Metadata:
    """As a table, since a column's name must not become Markdown."""
    rows = [{"coverage": sentence} for sentence in sentences]
    return table(f"{number}. What was left out", rows, len(rows))


def _recent_findings(layer: Layer, systems: Systems, counts: dict[str, str]) -> list[Row]:
    """Once an outage is mended, the latest run alone would not show when it was."""
    if not systems.report_dataset.is_adopted(layer.report.summary):
        return []
    query = sql(
        "SELECT run_at AS run, {{ columns }} FROM {{ runs }} ORDER BY secuencia DESC, run_at DESC LIMIT 200",
        columns=Fragment(", ".join(f"`{column}` AS `{name}`" for name, column in counts.items())),
        runs=layer.published(systems).select("summary"),
    )
    return [run for run in systems.warehouse.rows(query.named("recent_runs")) if any(run[name] for name in counts)]
