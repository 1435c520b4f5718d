"""The five ledgers from which the state of every gap is worked out, in the form in which queries read them."""

from dataclasses import dataclass, replace
from datetime import datetime

from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, ATTEMPTS, CLOSURES, ROUNDS, SIGHTINGS
from consistencia_assets.warehouse.dataset import ReportDataset, as_declared, no_rows
from consistencia_assets.warehouse.interface import Query, Schema
from consistencia_assets.warehouse.sql import Fragment, Relation, sql


@dataclass(frozen=True)
class GapLedgers:
    """Each field has the columns that tracking/ledgers.py declares for the ledger, whichever release stored it."""

    # A run or a lookup saw a gap.
    sightings: Relation
    # A run saw the same gaps as the run before it, which spares each of them a new sighting. A further row names each
    # exception: a gap that the earlier run saw, and that this run did not.
    rounds: Relation
    # A lookup showed that a gap is over.
    closures: Relation
    # A message was sent to repair a gap.
    attempts: Relation
    # A person accepted a gap or a group, or took that back.
    acknowledgements: Relation
    # False until the first run has published. No query may read the ledgers before that.
    exist: bool
    # False for a dataset of format 1, which had no such ledger. `acknowledgements` is then an empty result.
    has_acknowledgements: bool

    @classmethod
    def as_stored(cls, dataset: ReportDataset) -> "GapLedgers":
        """Fills in the tables and columns that an earlier release did not have, since only a run may add them.

        The sightings are the last ledger that a run creates or adds columns to, so their columns tell the format of all
        the others. Format 2 added the column `columnas` and the acknowledgements. Format 3, the present one, added the
        column `ronda` (a serial number of the run) and the rounds.
        """
        stored = dataset.stored_columns(SIGHTINGS)
        has_format_2, has_format_3 = "columnas" in stored, "ronda" in stored
        acknowledgements: Relation = no_rows(ACKNOWLEDGEMENTS)
        if has_format_2:
            # Format 3 also added the list of the columns that an acknowledgement covers.
            lacking = set() if has_format_3 else {"columnas_aceptadas"}
            acknowledgements = _with_null_columns(dataset, ACKNOWLEDGEMENTS, lacking)
        return cls(
            sightings=_with_null_columns(dataset, SIGHTINGS, set(SIGHTINGS.names) - stored),
            rounds=dataset.table(ROUNDS) if has_format_3 else no_rows(ROUNDS),
            closures=dataset.table(CLOSURES),
            attempts=dataset.table(ATTEMPTS),
            acknowledgements=acknowledgements,
            exist=bool(stored),
            has_acknowledgements=has_format_2,
        )

    def until(self, moment: datetime) -> "GapLedgers":
        """The ledgers without the rows that are dated after that moment."""

        def rows_until(ledger: Relation, date_column: str) -> Query:
            template = "SELECT * FROM {{ ledger }} WHERE {{ dated }} <= {{ moment }}"
            return sql(template, ledger=ledger, dated=Fragment(date_column), moment=moment)

        return replace(
            self,
            sightings=rows_until(self.sightings, "run_at"),
            rounds=rows_until(self.rounds, "run_at"),
            closures=rows_until(self.closures, "run_at"),
            attempts=rows_until(self.attempts, "sent_at"),
            acknowledgements=rows_until(self.acknowledgements, "aceptado_en"),
        )


def _with_null_columns(dataset: ReportDataset, ledger: Schema, lacking: set[str]) -> Relation:
    """The ledger's table, with NULL for each of the columns that it lacks."""
    table = dataset.table(ledger)
    if not lacking:
        return table
    return sql("SELECT {{ columns }} FROM {{ table }}", columns=as_declared(ledger, lacking), table=table)
