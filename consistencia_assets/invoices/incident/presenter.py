"""Describes the gaps of the invoice layers: whose invoices they are, and what their shape in time says of the cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import pandas as pd
import pyarrow as pa

from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.core.english import english_value
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.invoices.incident import histograms
from consistencia_assets.invoices.incident.gaps import PIPELINE_LOG_RETENTION, gaps_with_days_of_logs, wrong_values
from consistencia_assets.invoices.incident.likely_cause import describe_writing
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.investigation.figures import count_by_day, count_by_group, count_by_hour, written_at
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.tracking.investigation.sections import MOST_LISTED, Description, without_needless_columns
from consistencia_assets.tracking.investigation.tally import KIND_NAMES, Tally
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.report import PublishedReport

# The words for each kind of gap that an invoice can have, before the name of the copy.
_IN_THE_COPY = {"missing": "missing from", "different": "with a wrong value in", "duplicated": "duplicated in"}


@dataclass(frozen=True)
class InvoicePresenter:
    """The invoice layers' `Presenter`. It counts gaps by client and over time, and lists the first invoices."""

    def describe(self, found: Investigation, layers: Sequence[Layer], *, in_detail: bool) -> Description:
        """A conclusion for each layer, the one with most gaps first, and then tables of all their gaps together."""
        gaps = gaps_with_days_of_logs(found)
        gaps = gaps[gaps["layer"].isin([layer.name for layer in layers])]
        words = Wording("en", found.systems.settings.timezone)
        with_empty_copy = _clients_with_empty_copy(found.systems, layers, gaps)
        wrong = wrong_values(found)

        def table(title: str, rows: Sequence[Row], in_all: int = 0) -> TitledTable:
            shown = without_needless_columns(rows[:MOST_LISTED], has_one_layer=len(layers) == 1)
            return TitledTable(title, shown, MOST_LISTED, more=max(in_all, len(rows)) - len(shown))

        conclusion: list[Block] = []
        for layer in layers:
            own, tally = gaps[gaps["layer"] == layer.name], found.tally.of([layer.name])
            empty_copies = sum(row["layer"] == layer.name for row in with_empty_copy)
            conclusion += _conclusion(layer, own, tally, empty_copies, words)
        sections: list[Block] = [table("By RFC", count_by_group(gaps))]
        if in_detail:
            sections.append(table("RFCs with no document at all", with_empty_copy))
            by_day = count_by_day(gaps["issuedat"], words.timezone)
            sections += histograms.bars(f"By day of issue ({words.zone_name})", by_day, words)
        sections.append(table("Gaps", _first_gaps(gaps, in_detail=in_detail), len(gaps)))
        sections.append(table("Wrong values", list(map(_wrong_value, wrong[:MOST_LISTED].to_pylist())), len(wrong)))
        by_hour = count_by_hour(written_at(gaps), words.timezone)
        histogram = histograms.by_hour(f"By hour of writing ({words.zone_name})", by_hour, words, in_detail=in_detail)
        return Description(conclusion, list(histogram), sections, list(_next_steps(layers, gaps)))


def _conclusion(layer: Layer, gaps: pd.DataFrame, tally: Tally, empty_copies: int, words: Wording) -> Iterator[Block]:
    """What is wrong in one layer, and what that looks like. `empty_copies` counts the RFCs of which it has nothing."""
    _source, copy = layer.sides
    kinds = [f"{size:,} {_IN_THE_COPY[kind]} {copy}" for kind, size in tally.by_kind.items()]
    yield Line(f"{layer.name}: {join_with_and(kinds)}, of {count_of(gaps['rfc'].nunique(), 'RFC')}.", "bold")
    # The diagnosis says that the invoice was so new, whenever a run missed it, that it may have been on its way.
    loading = int(((gaps["diagnostico"] == "backfill_probable") & gaps["closed_at"].isna()).sum())
    # A layer has a `repair` only if the pipeline writes its copy.
    sentences = [describe_writing(written_at(gaps), words, names_a_cause=bool(layer.repair) and loading < len(gaps))]
    if loading == len(gaps):
        sentences.append("That was just before the run, so it looks like a load in progress. Run again later.")
    elif loading:
        sentences.append(f"{loading:,} may still have been loading when the run looked.")
    if empty_copies:
        sentences.append(f"For {count_of(empty_copies, 'RFC')}, {copy} has nothing at all in the window.")
    if text := " ".join(filter(None, [*sentences, tally.describe_states()])):
        yield f"  {text}"


def _clients_with_empty_copy(systems: Systems, layers: Sequence[Layer], gaps: pd.DataFrame) -> list[Row]:
    """The clients that have gaps, and of whom the layer's latest current run found nothing at all in the copy.

    Each row has layer, RFC and missing (a number of invoices), and the one that lacks most comes first.
    """
    clients = []
    for layer in layers:
        # Only a current run counts, because a backfill sees too few dates to tell.
        if not (run := layer.latest_run(systems, current=True)):
            continue
        report = cast(InvoiceReport, layer.report)
        rfcs_with_gaps = set(gaps["rfc"][gaps["layer"] == layer.name].unique())
        for row in PublishedReport(systems.report_dataset, report).rows("detail", run):
            # `expected` and `in_copy` name the client's counts in the source and in the copy. Both cover only the
            # window, so an empty copy means nothing if the source has 0 there too. The source's count is NULL for a
            # client that could not be compared, and such a client is still listed.
            if row["rfc"] in rfcs_with_gaps and row[report.expected] != 0 and not row[report.in_copy]:
                clients.append({"layer": layer.name, "RFC": row["rfc"], "missing": row["faltantes"]})
    return sorted(clients, key=lambda row: (-(row["missing"] or 0), row["RFC"]))


def _first_gaps(gaps: pd.DataFrame, *, in_detail: bool) -> list[Row]:
    """A row for each of the first gaps. `id_en_syntage` is the id as Syntage writes it, and as the pipeline logs it."""
    rows = []
    # Arrow turns the missing values of pandas into None.
    for gap in pa.Table.from_pandas(gaps.head(MOST_LISTED), preserve_index=False).to_pylist():
        row = {"layer": gap["layer"], "kind": KIND_NAMES[gap["tipo"]], "RFC": gap["rfc"]}
        if in_detail:
            row |= {"uuid": gap["uuid"], "id": gap["id_en_syntage"], "issued": gap["issuedat"]}
            row |= {"logged": gap["load_dts"], "state": english_value("estado", gap["estado"])}
            row |= {"may be loading": gap["diagnostico"] == "backfill_probable", "days of logs": gap["dias_de_logs"]}
        else:
            row["id"] = gap["id_en_syntage"] or gap["clave"]
        rows.append(row)
    return rows


def _wrong_value(row: Row) -> Row:
    """A row of `wrong_values`, which names its invoice in a way that `consistencia where` takes."""
    source, target = ("NULL" if value is None else value for value in (row["expected"], row["found"]))
    invoice = {"layer": row["layer"], "invoice": row["id"] or row["uuid"]}
    return {**invoice, "column": row["column_name"], "source": source, "target": target}


def _next_steps(layers: Sequence[Layer], gaps: pd.DataFrame) -> Iterator[str]:
    """Yields advice: to search the pipeline's logs while they last, and how to repair each layer."""
    # A layer has a `repair` only if the pipeline writes its copy, so only its gaps can be in the pipeline's logs.
    lost_by_pipeline = gaps["layer"].isin([layer.name for layer in layers if layer.repair])
    # `dias_de_logs` is for how many more days the pipeline's own logs will say why an invoice was lost.
    days = gaps["dias_de_logs"][lost_by_pipeline].dropna()
    if len(days):
        span = str(days.max()) if days.min() == days.max() else f"{days.min()} to {days.max()}"
        left = f"Days left: {span}." if days.max() else "They no longer cover these."
        yield f"To learn why, look for an id in the pipeline's logs, kept {PIPELINE_LOG_RETENTION.days} days. {left}"
    for layer in layers:
        step = f"consistencia reprocess --layer {layer.name}" if layer.repair else layer.no_repair_because
        yield f"Next, for {layer.name}: {step}"
