"""The gaps that answer a person's question, and the interface by which a layer describes its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Protocol, TypeVar

import pandas as pd
import pyarrow as pa

from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.investigation.sections import Description
from consistencia_assets.tracking.investigation.tally import Tally
from consistencia_assets.tracking.investigation.values import build_gap_values
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema, WorkTable
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import WorkArea

# The type of the layers that a Presenter takes. It is a variable because `Layer` imports this module.
L_contra = TypeVar("L_contra", contravariant=True)

# The columns of `investigated_gaps`. Most are those of the view faltantes_historial (HISTORY in gaps/schemas.py).
# `dias` is days seen, `intentos` is attempts at repair, and `id_en_syntage` is the id as Syntage writes it.
_INVESTIGATED = Schema(
    "investigated",
    (
        *(c.LAYER, c.RFC, c.UUID, c.ID, c.ISSUEDAT, c.LOAD_DTS, c.CREATEDAT, c.DIAGNOSTICO),
        *(Column("first_seen", "TIMESTAMP"), Column("dias", "INT64"), Column("intentos", "INT64")),
        *(Column("estado", "STRING"), Column("id_en_syntage", "STRING"), c.CLAVE, c.TIPO, c.COLUMNAS),
        *(Column("closed_at", "TIMESTAMP"), Column("evidencia", "STRING")),
    ),
)


@dataclass(frozen=True, kw_only=True)
class Question:
    """Which gaps to investigate. By default they are all those that are open now."""

    # No groups means every group.
    groups: Sequence[str] = ()
    # Asks for the gaps that each layer's latest run saw, even those that have closed since.
    from_last_run: bool = False
    # Asks for the gaps that have been open at any time since this one.
    since: datetime | None = None
    # Asks for the gaps as they were at this time, and so ignores whatever was stored later.
    until: datetime | None = None


@dataclass(frozen=True)
class Investigation:
    """The gaps that answer a question. It can be used only inside the block of `investigate` that made it."""

    systems: Systems
    work: WorkArea
    # By the name of each investigated layer, an SQL expression on a row of `table`. It gives the gap's `record_key`
    # in comparison_differences.
    published_keys: Mapping[str, str]
    question: Question
    # The moment at which the gaps had the state that they have here, and whether that is earlier than the present.
    as_of: datetime
    is_of_the_past: bool
    # A row for each gap, with the columns of _INVESTIGATED.
    table: WorkTable

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """The rows of `table` in memory, sorted by layer, group, date and key."""
        schema = _INVESTIGATED.arrow
        rows = pa.Table.from_batches([batch.cast(schema) for batch in self.work.batches(self.table)], schema)
        rows = rows.sort_by([(name, "ascending") for name in ("layer", "rfc", "issuedat", "id", "clave")])
        return rows.to_pandas(types_mapper={pa.string(): pd.StringDtype("pyarrow")}.get)

    @cached_property
    def tally(self) -> Tally:
        """How many gaps there are. The warehouse counts them, because a comparison may have millions."""
        query = sql_file("tracking/investigation/gap_counts.sql", gaps=self.table)
        return Tally(self.work.rows(query) if self.table.row_count else [])

    @cached_property
    def values(self) -> WorkTable:
        """A row for each gap and each column in which it differs, with the source's value and the copy's."""
        until = self.question.until or ALL_TIME.end
        return build_gap_values(self.systems.report_dataset, self.work, self.table, self.published_keys, until)


class Presenter(Protocol[L_contra]):
    """Describes gaps for the terminal. Layers whose presenters are equal are described together, in the same tables."""

    def describe(self, found: Investigation, layers: Sequence[L_contra], *, in_detail: bool) -> Description:
        """Describes the gaps of these layers. Each has at least one, and the layer with most comes first.

        `found` may have other layers' gaps too. `in_detail` asks for more than would fit a screen.
        """
