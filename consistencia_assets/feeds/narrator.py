"""Puts a feed's loads and proofs into words."""

from collections.abc import Iterator
from dataclasses import replace

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.core.display import RESULT, Block
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.findings import FeedFindings
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.feeds.table.misfits import describe_misfits
from consistencia_assets.tracking.layers.declared_narrator import ComparisonNarrator, list_kinds
from consistencia_assets.tracking.layers.narrator import Verdict, state_result
from consistencia_assets.tracking.layers.results import Outcome

EMPTY_SOURCE = "The source is empty, and so is the copy. There was nothing to prove."


class FeedNarrator(ComparisonNarrator[FeedFindings]):
    """Describes a proof as a comparison, after what the proof loaded and repaired. A dry run does neither."""

    def __init__(self, comparison: Comparison, copy: Copy) -> None:
        super().__init__(comparison)
        self._copy = copy

    def describe(self, outcome: Outcome[FeedFindings]) -> Iterator[Block]:
        if not outcome.run.dry_run:
            yield f"{self.describe_load(outcome.findings.loaded)} {self.describe_repair(outcome.findings)}"
        yield from super().describe(outcome)

    def verdict(self, findings: FeedFindings) -> Verdict:
        """The words for the run's last line. If both sides are empty, they say that nothing was proved."""
        return replace(super().verdict(findings), nothing_proved=EMPTY_SOURCE if findings.is_empty else None)

    def headline(self, outcome: Outcome[FeedFindings]) -> dict[str, str | float]:
        """The entries with which Dagster's overview of a proof opens: the result in words, and what was repaired."""
        if outcome.run.dry_run:
            return super().headline(outcome)
        findings = outcome.findings
        if findings.counts.found:
            state = f"{count_of(findings.counts.found, 'key still differs', 'keys still differ')}."
        elif findings.is_empty:
            state = EMPTY_SOURCE
        else:
            state = f"The copy is proved {findings.counts.extent}."
        return {
            RESULT: state_result(
                outcome.run, state, self.describe_repair(findings), self.describe_load(findings.loaded)
            ),
            "2. Mended": sum(findings.mended.values()),
            **{f"mended_{kind}": count for kind, count in findings.mended.items()},
        }

    def describe_load(self, loaded: Loaded) -> str:
        """Sentences on what a load read and wrote, and on anything that it held back or left out.

        A misfit is a value that the copy's column cannot hold, so that its row was not loaded.
        """
        copy = self._copy
        # Without a key, a row that has changed cannot be told from one that was removed and one that is new.
        others = f"{loaded.updated:,} changed" if copy.row_key else f"{loaded.removed:,} removed"
        sentences = [f"Read {count_of(loaded.read, 'row')}: {loaded.inserted:,} new, {others}."]
        if loaded.held:
            sentences.append(
                f"The source has shrunk by {count_of(loaded.held, 'row')}, so the copy stays as it is until two proofs"
                f" agree, or until: consistencia run {copy.name} --accept-deletions."
            )
        sentences += loaded.changes
        if loaded.quarantined:
            sentences.append(f"Quarantined {loaded.quarantined:,}.")
        if loaded.misfits:
            sentences.append(describe_misfits(loaded.misfits))
        for name in loaded.retained_columns:
            sentences.append(
                f"{name} is not copied, and still has the values that an earlier release loaded. To remove them:"
                f" ALTER TABLE {copy.target} DROP COLUMN {name}."
            )
        return " ".join(sentences)

    def describe_repair(self, findings: FeedFindings) -> str:
        """Sentences on what a proof repaired, and on the rows that it would not delete or could not prove."""
        sentences = [f"Mended: {list_kinds(findings.mended) or 'nothing'}."]
        if findings.held:
            sentences.append(
                f"The source lacks {count_of(findings.held, 'row')}, which is too many to delete on the word of one"
                " proof. They go when the next proof agrees, or with:"
                f" consistencia run {self._copy.name} --accept-deletions."
            )
        if findings.unproved:
            sentences.append(
                f"{count_of(findings.unproved, 'row was', 'rows were')} not proved, because the mailbox no longer has"
                " the file."
            )
        return " ".join(sentences)
