"""Describes the gaps of the invoice layers: whose invoices they are, and what their shape in time says of the cause."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import pandas as pd
import pyarrow as pa

from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.incident.gaps import PIPELINE_LOG_RETENTION, gaps_with_days_of_logs, wrong_values
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.invoices.report import InvoiceReport
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.investigation.figures import count_by_day, count_by_group, count_by_hour, written_at
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.tracking.investigation.sections import MOST_LISTED, Description
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.report import PublishedReport

# The words for each kind of gap but `faltante` (missing), which is counted even when there is none.
_OTHER_KINDS = {"diferente": "with a wrong value", "duplicado": "duplicated"}
# `id_en_syntage` is the id as Syntage writes it, and `diagnostico` says whether the invoice may still be loading.
# `dias_de_logs` is for how many more days the pipeline's own logs will say why it was lost.
_LISTED_COLUMNS = [
    *("layer", "tipo", "rfc", "uuid", "id_en_syntage"),
    *("issuedat", "load_dts", "diagnostico", "estado", "dias_de_logs"),
]


@dataclass(frozen=True)
class InvoicePresenter:
    """The invoice layers' `Presenter`. It counts gaps by client and over time, and lists the first invoices."""

    def describe(self, found: Investigation, layers: Sequence[Layer]) -> Description:
        """The sections that `investigate` prints of these layers' gaps, and the next steps to take."""
        gaps = gaps_with_days_of_logs(found)
        gaps = gaps[gaps["layer"].isin([layer.name for layer in layers])]
        names_with_gaps = set(gaps["layer"].unique())
        with_gaps = sorted((layer for layer in layers if layer.name in names_with_gaps), key=lambda layer: layer.name)
        words = Wording("en", found.systems.settings.timezone)
        sections = [
            Line(_headline(gaps, words), "bold"),
            TitledTable("By RFC", count_by_group(gaps)),
            TitledTable("RFCs with no document at all", _clients_with_empty_copy(found.systems, with_gaps, gaps)),
            *_shape_in_time(gaps, words),
            *_first_gaps(gaps),
            TitledTable("Wrong values", wrong_values(found)[:MOST_LISTED].to_pylist(), MOST_LISTED),
        ]
        return Description(sections, list(_next_steps(with_gaps, gaps)))

    def describe_no_gaps(self, found: Investigation, layers: Sequence[Layer]) -> Description:
        text = "The last run saw nothing missing here." if found.question.from_last_run else "No gap is open here."
        return Description([Line(text, "bold")])


def _headline(gaps: pd.DataFrame, words: Wording) -> str:
    """A sentence such as "12 missing and 3 duplicated, of 2 RFCs."."""
    sizes = gaps["tipo"].value_counts()
    others = [f"{sizes[kind]:,} {phrase}" for kind, phrase in _OTHER_KINDS.items() if kind in sizes]
    kinds = words.listed([f"{sizes.get('faltante', 0):,} missing", *others])
    return f"{kinds}, of {count_of(gaps['rfc'].nunique(), 'RFC')}."


def _clients_with_empty_copy(systems: Systems, layers: Sequence[Layer], gaps: pd.DataFrame) -> list[Row]:
    """The clients that have gaps, and of whom the layer's latest current run found nothing at all in the copy.

    Each row has layer, rfc and faltantes (how many invoices are missing), and the one that lacks most comes first.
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
                clients.append({"layer": layer.name, "rfc": row["rfc"], "faltantes": row["faltantes"]})
    return sorted(clients, key=lambda row: (-(row["faltantes"] or 0), row["rfc"]))


def _shape_in_time(gaps: pd.DataFrame, words: Wording) -> Iterator[Block]:
    """Histograms of the gaps by day of issue and by hour of writing, and a line on how to read the second."""
    yield from words.histogram(f"By day of issue ({words.zone_name})", count_by_day(gaps["issuedat"], words.timezone))
    if by_hour := count_by_hour(written_at(gaps), words.timezone):
        yield from words.histogram(f"By hour of writing ({words.zone_name})", by_hour)
        yield Line(
            "Written over many hours: an outage. In one hour: a lost batch. In the last hours: a load in progress."
        )


def _first_gaps(gaps: pd.DataFrame) -> Iterator[Block]:
    # Arrow turns the missing values of pandas into None.
    first = pa.Table.from_pandas(gaps[_LISTED_COLUMNS].head(MOST_LISTED), preserve_index=False)
    yield TitledTable("Gaps", first.to_pylist(), MOST_LISTED)
    if len(gaps) > MOST_LISTED:
        yield Line(f"and {len(gaps) - MOST_LISTED:,} more: --out FILE.csv has them all")


def _next_steps(layers: Sequence[Layer], gaps: pd.DataFrame) -> Iterator[str]:
    """Yields advice: to search the pipeline's logs while they last, and how to repair each layer."""
    # A layer has a `repair` only if the pipeline writes its copy, so only its gaps can be in the pipeline's logs.
    lost_by_pipeline = gaps["layer"].isin([layer.name for layer in layers if layer.repair])
    days = gaps["dias_de_logs"][lost_by_pipeline].dropna()
    if len(days):
        left = f"Days left: {days.min()} to {days.max()}." if days.max() else "They no longer cover these."
        yield f"Search the pipeline's logs, which last {PIPELINE_LOG_RETENTION.days} days, for id_en_syntage. {left}"
    for layer in layers:
        step = f"consistencia reprocess --layer {layer.name}" if layer.repair else layer.no_repair_because
        yield f"Next, for {layer.name}: {step}"
