"""Which invoices one run of an invoice layer judges, as the values and conditions that its queries need."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from consistencia_assets.core.run import Run
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.recent_writes import NO_WRITES, RecentWrites
from consistencia_assets.warehouse.sql import Fragment, fragment


@dataclass(frozen=True)
class InvoiceScope:
    run: Run
    # A write before this time has had the layer's settle time to reach the copy. A later one may be on its way.
    settled_before: datetime
    # For a copy that is built in batches, as the dbt model is: a write before this time is due to be in it.
    due_before: datetime
    # The invoices outside the window that are judged too, because they were written recently.
    writes: RecentWrites = NO_WRITES

    @property
    def window(self) -> Window:
        return self.run.window

    @property
    def settling(self) -> Window:
        """The times of change that make a record too new to judge.

        It ends a day from now, because a record that claims to have changed later than that would never settle.
        """
        return Window(self.settled_before, self.run.run_at + timedelta(days=1))

    @property
    def is_in_window(self) -> Fragment:
        """A condition that is true for a row whose `issuedat` is in the window, and false if it has none."""
        template = "COALESCE(issuedat >= {{ window.lower }} AND issuedat < {{ window.end }}, FALSE)"
        return fragment(template, window=self.window)

    @property
    def is_wanted_rfc(self) -> Fragment:
        """A condition that is true for a row whose `rfc` the run covers. That is any RFC unless the run names some."""
        return fragment("rfc IN UNNEST({{ rfcs }})", rfcs=self.run.groups) if self.run.groups else Fragment("TRUE")
