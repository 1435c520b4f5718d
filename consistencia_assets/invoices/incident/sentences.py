"""What the report says in words: its period, what happened, and what each layer checked.

Each call of `words.say` names a text of wording.yaml, and fills its blanks. A `Story` has the incident's figures. A
`Coverage` here says how much of the period one layer checked, and its `reached` is the part of the period that the
layer's runs have got to. To *check* an invoice is to compare it in a run.
"""

import shlex
from collections.abc import Iterator
from datetime import timedelta

from consistencia_assets.core.times import local_time
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.incident.coverage import FIRST_ISSUE, Coverage
from consistencia_assets.invoices.incident.money import Money
from consistencia_assets.invoices.incident.story import ENDINGS, Story
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.tracking.investigation.tally import KIND_NAMES
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row

_MOST_CURRENCIES_NAMED = 3
_MOST_CLIENTS_NAMED = 15


def period(story: Story, words: Wording) -> str:
    """Says which period and clients the report is about, and in which time zone its times are."""
    parts = [words.say("period" if story.since else "as of", since=story.since, as_of=story.as_of)]
    if story.rfcs and not story.invoice_layers:
        parts.append(words.say("only groups", count=len(story.rfcs), groups=words.listed(story.rfcs)))
    elif story.rfcs:
        rfcs = words.listed([rfc.upper() for rfc in story.rfcs])
        parts.append(words.say("only clients", count=len(story.rfcs), rfcs=rfcs))
    return " ".join([*parts, words.say("zone", zone=words.zone_name)])


def what_happened(story: Story, words: Wording) -> str:
    """The incident in a few sentences. The last says how much was checked, so that the others cannot claim too much."""
    # `found_later` counts the gaps whose records were written in the period, and that were found only after its end.
    if story.counts["gaps"]:
        parts = [_what_was_affected(story, words), _when_it_was_detected(story, words)]
        if story.found_later:
            parts.append(words.say("more found later", count=story.found_later))
    elif story.found_later:
        parts = [words.say("found later", count=story.found_later)]
    elif story.mended or story.quarantined or story.rows_without_a_key:
        parts = []
    elif any(coverage.reached for coverage in story.coverage):
        parts = [words.say("nothing found")]
    else:
        parts = [words.say("nothing checked")]
    return " ".join([*parts, *_faults_without_gaps(story, words), _how_much_was_checked(story, words)])


def expected_checks(story: Story) -> list[Coverage]:
    """The coverage of the layers that should have checked everything.

    A layer that checks only some clients in each run is left out, unless the report has no other layer.
    """
    return [coverage for coverage in story.coverage if coverage.layer.covers_all_keys] or story.coverage


def question_of(layer: Layer, story: Story, words: Wording) -> str:
    """The question that the layer answers, such as "Is every invoice of the log in the index?"."""
    # A declared layer's question names the user's tables, so there can be no ready translation of it.
    if (declared := story.comparisons.get(layer.name)) and words.language != "en":
        return words.say("true copy", copy=declared.comparison.target.label, source=declared.comparison.source.label)
    return words.label(layer.question)


def what_was_checked(coverage: Coverage, words: Wording) -> str:
    """Says what one layer checked of the period, and what it did not."""
    return " ".join([*_extent_of_checks(coverage, words), *_caveats(coverage, words)])


def command_for_the_rest(coverage: Coverage, timezone: str) -> str | None:
    """The command that would check what the layer has not, or None if there is nothing to run."""
    run = f"consistencia run {coverage.layer.name}"
    # `backfill` is the window of a run that would check all the dates that no run has checked.
    if window := coverage.backfill:
        # The start is rounded down to a day and the end up to a minute, so that the command covers all of the window.
        start, end = local_time(window.lower, timezone), local_time(window.end + timedelta(seconds=59), timezone)
        # In the hour that comes twice when the clocks go back, a time needs its offset.
        offset = f"{end:%z}" if end.replace(fold=0).utcoffset() != end.replace(fold=1).utcoffset() else ""
        return f"{run} --from {start:%Y-%m-%d} --to {end:%Y-%m-%dT%H:%M}{offset}"
    # A command for every client could be too long to paste. Once these have been run, the report names the next ones.
    if rfcs := list(coverage.clients_never_reached)[:_MOST_CLIENTS_NAMED]:
        return " ".join([run, *(f"--rfc {shlex.quote(rfc.upper())}" for rfc in rfcs)])
    # No run has reached the period, or the runs are failing or late, so a current run is what is needed.
    if coverage.layer.covers_all_keys and (not coverage.reached or coverage.failing_since or coverage.is_overdue):
        return f"{run} --now" if coverage.is_by_date_of_issue else run
    return None


def _what_was_affected(story: Story, words: Wording) -> str:
    """Says how many invoices and clients were affected and for how much money, and what was wrong in which copy."""

    def describe_kind(row: Row, unit: str, count: int) -> str:
        """A phrase such as "3 were missing from the index", for a row of `Story.by_layer`."""
        copy = row["layer"]
        if invoice_layer := story.invoice_layers.get(row["layer"]):
            _source, target = invoice_layer.sides
            copy = words.label(target)
        # wording.yaml has a text for each unit and kind of gap, such as "invoices faltante".
        return words.say(f"{unit} {row['tipo']}", count=count, copy=copy)

    rows = sorted(story.by_layer, key=lambda row: -row["gaps"])
    of_invoices = [describe_kind(row, "invoices", row["invoices"]) for row in rows if row["invoices"]]
    of_other_records = [describe_kind(row, "records", row["gaps"]) for row in rows if not row["invoices"]]
    if not of_invoices:
        return words.say("gaps found", count=story.counts["gaps"], faults=words.listed(of_other_records))
    kinds = words.listed(of_invoices)
    if of_other_records:
        kinds = words.say("besides", faults=kinds, others=words.listed(of_other_records))
    return words.say(
        "invoices affected",
        count=story.counts["invoices"],
        clients=words.say("clients", count=len({row["rfc"] for row in story.money.by_client})),
        worth=_what_they_are_worth(story.money, words),
        faults=kinds,
    )


def _faults_without_gaps(story: Story, words: Wording) -> Iterator[str]:
    """Yields sentences on what need never be a gap: rows with no key, quarantines, and what proofs repaired."""
    for layer, rows in story.rows_without_a_key.items():
        yield words.say("no key", count=rows, layer=layer)
    for feed, records in story.quarantined.items():
        yield words.say("in quarantine", count=records, feed=feed)
    if story.quarantined:
        yield words.say("see the quarantine")
    if story.mended:
        # wording.yaml names each kind of finding as the ledgers store it.
        stored = {english: kind for kind, english in KIND_NAMES.items()}
        faults = [
            words.say(f"records {stored[row['kind']]}", count=row["keys"], copy=row["feed"]) for row in story.mended
        ]
        yield words.say("mended", count=sum(row["keys"] for row in story.mended), faults=words.listed(faults))
    if story.rfcs and (story.mended or story.quarantined):
        yield words.say("of whole feeds")
    if unrecorded := [name for name, layer in story.comparisons.items() if layer.mends_without_a_record]:
        yield words.say("mends not counted", count=len(unrecorded), feeds=words.listed(unrecorded))


def _what_they_are_worth(money: Money, words: Wording) -> str:
    """A clause with the sums in the commonest currencies. It is empty if no amount is known."""
    sums = [
        f"{row['amount']:,} {row['currency']}" if row["currency"] else words.say("without a currency", **row)
        for row in money.by_currency
        if row["amount"] is not None
    ]
    if not sums:
        return ""
    if len(sums) > _MOST_CURRENCIES_NAMED:
        sums = [*sums[:_MOST_CURRENCIES_NAMED], words.say("other currencies")]
    amounts = words.listed(sums)
    if unknown := sum(row["invoices"] for row in money.by_currency if row["amount"] is None):
        amounts = words.say("unknown amounts", amounts=amounts, count=unknown)
    return words.say("worth", amounts=amounts)


def _when_it_was_detected(story: Story, words: Wording) -> str:
    """Says when the losses began and were detected, and what has become of the gaps."""
    counts, moments = story.counts, story.moments
    if counts["repaired"] == counts["gaps"]:
        state = words.say("all repaired", count=counts["gaps"], at=moments["last repair confirmed"])
    else:
        endings = [words.say(ending, count=counts[ending]) for ending in ENDINGS if counts[ending]]
        state = words.say("state", count=counts["gaps"], endings=words.listed(endings))
    began, detected = moments.get("first loss, as written"), moments["first detected"]
    return words.say(
        "detected by an alert" if detected == moments.get("first alert of a failed check") else "detected",
        start=words.say("began", began=began) if began and began <= detected else words.say("no beginning"),
        detected=detected,
        state=state,
    )


def _how_much_was_checked(story: Story, words: Wording) -> str:
    """One sentence for all the layers. It claims that every invoice was checked only if no layer left any out."""
    expected = expected_checks(story)
    if incomplete := [coverage.layer.name for coverage in expected if not coverage.is_complete]:
        return words.say("not all checked", layers=words.listed(incomplete))
    spans = [coverage.reached for coverage in expected if coverage.reached]
    start, end = max(span.lower for span in spans), min(span.end for span in spans)
    if not all(coverage.is_by_date_of_issue and not coverage.has_limits for coverage in expected):
        return words.say("all compared", end=end)
    layers = words.listed([coverage.layer.name for coverage in expected])
    return words.say("all checked", layers=layers, start=start, end=end)


def _extent_of_checks(coverage: Coverage, words: Wording) -> Iterator[str]:
    """Yields the sentences that say how far the layer's runs have reached."""
    run, reached = coverage.last_run, coverage.reached
    if not coverage.layer.covers_all_keys:
        yield words.say("in turns" if coverage.takes_clients_in_turns else "on demand")
    if not run:
        yield words.say("never checked")
    elif not reached:
        yield words.say("not reached", at=run.run_at)
    elif coverage.is_by_date_of_issue:
        yield from _dates_checked(coverage, reached, words)
        yield from _limits(coverage, words)
        yield words.say("nothing later", at=run.run_at, end=reached.end)
    else:
        yield words.say("last check", at=run.run_at)
        if run.window_lower:
            yield words.say("only rows dated", start=run.window_lower, end=run.window_end)


def _dates_checked(coverage: Coverage, reached: Window, words: Wording) -> Iterator[str]:
    """Yields the sentences that say which dates of issue were checked, of the invoices written in `reached`."""
    if not coverage.unchecked:
        yield words.say("checked at any date", start=reached.lower, end=reached.end)
        return
    yield words.say("checked in part", start=reached.lower, end=reached.end)
    for part in coverage.unchecked:
        # The times of writing are given only where they are narrower than those of the sentence before.
        written = ""
        if part.written != reached:
            written = words.say("and written", start=part.written.lower, end=part.written.end)
        # A span that starts at FIRST_ISSUE has no real start: no invoice is older.
        text = "unchecked before" if part.issued.lower == FIRST_ISSUE else "unchecked between"
        yield words.say(text, start=part.issued.lower, end=part.issued.end, written=written)
    yield words.say("the rest checked")


def _limits(coverage: Coverage, words: Wording) -> Iterator[str]:
    """Yields a sentence for each reason why even complete runs left invoices unjudged."""
    if coverage.retention_days:
        yield words.say("retention", count=coverage.retention_days)
    if coverage.pruned:
        yield words.say("pruned", count=coverage.pruned)
        if not coverage.retention_days:
            yield words.say("if never pruned")
    if coverage.clients_only_counted:
        yield words.say("only counted", clients=words.say("clients", count=coverage.clients_only_counted))


def _caveats(coverage: Coverage, words: Wording) -> Iterator[str]:
    """Yields the sentences about clients that were left out, and about runs that are failing or overdue."""
    not_checked = coverage.clients_never_reached
    if too_large := [rfc for rfc, is_too_large in not_checked.items() if is_too_large]:
        yield words.say("clients too large", count=len(too_large), rfcs=_list_clients(too_large, words))
    if waiting := [rfc for rfc, is_too_large in not_checked.items() if not is_too_large]:
        yield words.say("clients not checked", count=len(waiting), rfcs=_list_clients(waiting, words))
    if coverage.clients_that_failed:
        yield words.say("clients not compared", count=len(coverage.clients_that_failed))
    if coverage.failing_since:
        yield words.say("failing", at=coverage.failing_since)
    elif coverage.is_overdue:
        yield words.say("overdue")


def _list_clients(rfcs: list[str], words: Wording) -> str:
    """Names the first few clients, and counts the rest."""
    names = [rfc.upper() for rfc in rfcs[:_MOST_CLIENTS_NAMED]]
    if len(rfcs) > _MOST_CLIENTS_NAMED:
        names.append(words.say("more clients", count=len(rfcs) - _MOST_CLIENTS_NAMED))
    return words.listed(names)
