"""What the report says in words: its period, what happened, and what each layer checked."""

import shlex
from collections.abc import Iterator
from datetime import datetime, timedelta

from consistencia_assets.core.times import MEXICO_CITY
from consistencia_assets.invoices.incident.coverage import FIRST_ISSUE, Coverage, is_by_date_of_issue
from consistencia_assets.invoices.incident.money import Money
from consistencia_assets.invoices.incident.story import ENDINGS, Story
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row

_CURRENCIES_NAMED, _CLIENTS_NAMED = 3, 15


def period(story: Story, words: Wording) -> str:
    parts = [words.say("period" if story.since else "as of", since=story.since, as_of=story.as_of)]
    if story.rfcs:
        rfcs = words.listed([rfc.upper() for rfc in story.rfcs])
        parts.append(words.say("only clients", count=len(story.rfcs), rfcs=rfcs))
    return " ".join([*parts, words.say("zone", zone=words.zone_name)])


def what_happened(story: Story, words: Wording) -> str:
    """A few sentences. The last says how much was checked, so that the others cannot claim too much."""
    if story.counts["gaps"]:
        found = [_affected(story, words), _detected(story, words)]
        if story.found_later:
            found.append(words.say("more found later", count=story.found_later))
    elif story.found_later:
        found = [words.say("found later", count=story.found_later)]
    else:
        found = [words.say("nothing found" if any(one.reached for one in story.coverage) else "nothing checked")]
    return " ".join([*found, _how_much_was_checked(story, words)])


def _affected(story: Story, words: Wording) -> str:
    layers = {one.layer.name: one.layer for one in story.coverage}

    def fault(row: Row, unit: str, count: int) -> str:
        layer = layers[row["layer"]]
        copy = words.label(layer.sides[1]) if isinstance(layer, InvoiceLayer) else layer.name
        return words.say(f"{unit} {row['tipo']}", count=count, copy=copy)

    rows = sorted(story.by_layer, key=lambda row: -row["gaps"])
    of_invoices = [fault(row, "invoices", row["invoices"]) for row in rows if row["invoices"]]
    others = [fault(row, "records", row["gaps"]) for row in rows if not row["invoices"]]
    if not of_invoices:
        return words.say("gaps found", count=story.counts["gaps"], faults=words.listed(others))
    faults = words.listed(of_invoices)
    return words.say(
        "invoices affected",
        count=story.counts["invoices"],
        clients=words.say("clients", count=len({row["rfc"] for row in story.money.by_client})),
        worth=_worth(story.money, words),
        faults=words.say("besides", faults=faults, others=words.listed(others)) if others else faults,
    )


def _worth(money: Money, words: Wording) -> str:
    named = [
        f"{row['amount']:,} {row['currency']}" if row["currency"] else words.say("without a currency", **row)
        for row in money.by_currency
        if row["amount"] is not None
    ]
    if not named:
        return ""
    if len(named) > _CURRENCIES_NAMED:
        named = [*named[:_CURRENCIES_NAMED], words.say("other currencies")]
    amounts = words.listed(named)
    if unknown := sum(row["invoices"] for row in money.by_currency if row["amount"] is None):
        amounts = words.say("unknown amounts", amounts=amounts, count=unknown)
    return words.say("worth", amounts=amounts)


def _detected(story: Story, words: Wording) -> str:
    counts, moments = story.counts, story.moments
    if counts["repaired"] == counts["gaps"]:
        state = words.say("all repaired", count=counts["gaps"], at=moments["last repair confirmed"])
    else:
        endings = [words.say(name, count=counts[name]) for name in ENDINGS if counts[name]]
        state = words.say("state", count=counts["gaps"], endings=words.listed(endings))
    began, detected = moments.get("first loss, as written"), moments["first detected"]
    return words.say(
        "detected by an alert" if detected == moments.get("first alert of a failed check") else "detected",
        start=words.say("began", began=began) if began and began <= detected else words.say("no beginning"),
        detected=detected,
        state=state,
    )


def expected_checks(story: Story) -> list[Coverage]:
    """Without the layers that run only for named clients, unless the report is of no other."""
    return [one for one in story.coverage if one.layer.covers_all_keys] or story.coverage


def _how_much_was_checked(story: Story, words: Wording) -> str:
    expected = expected_checks(story)
    if lacking := [one.layer.name for one in expected if not one.is_complete]:
        return words.say("not all checked", layers=words.listed(lacking))
    spans = [one.reached for one in expected if one.reached]
    start, end = max(span.lower for span in spans), min(span.end for span in spans)
    if not all(is_by_date_of_issue(one.layer) and not one.has_limits for one in expected):
        return words.say("all compared", end=end)
    return words.say("all checked", layers=words.listed([one.layer.name for one in expected]), start=start, end=end)


def question(layer: Layer, words: Wording) -> str:
    if isinstance(layer, DeclaredLayer) and words.language != "en":
        return words.say("true copy", copy=layer.comparison.target.label, source=layer.comparison.source.label)
    return words.label(layer.question)


def what_was_checked(coverage: Coverage, words: Wording) -> str:
    return " ".join(_checked(coverage, words))


def _checked(coverage: Coverage, words: Wording) -> Iterator[str]:
    run, reached = coverage.last_run, coverage.reached
    if not coverage.layer.covers_all_keys:
        takes_turns = isinstance(coverage.layer, InvoiceLayer) and coverage.layer.timing.chooses_groups
        yield words.say("in turns" if takes_turns else "on demand")
    if not run:
        yield words.say("never checked")
    elif not reached:
        yield words.say("not reached", at=run.run_at)
    elif is_by_date_of_issue(coverage.layer):
        key = "checked in part" if coverage.unchecked else "checked at any date"
        yield words.say(key, start=reached.lower, end=reached.end)
        for one in coverage.unchecked:
            key = "unchecked before" if one.issued.lower == FIRST_ISSUE else "unchecked between"
            written = words.say("and written", start=one.written.lower, end=one.written.end)
            written = "" if one.written == reached else written
            yield words.say(key, start=one.issued.lower, end=one.issued.end, written=written)
        if coverage.unchecked:
            yield words.say("the rest checked")
        if coverage.retention_days:
            yield words.say("retention", count=coverage.retention_days)
        if coverage.pruned:
            yield words.say("pruned", count=coverage.pruned)
            if not coverage.retention_days:
                yield words.say("if never pruned")
        if coverage.clients_only_counted:
            yield words.say("only counted", clients=words.say("clients", count=coverage.clients_only_counted))
        yield words.say("nothing later", at=run.run_at, end=reached.end)
    else:
        yield words.say("last check", at=run.run_at)
        if run.window_lower:
            yield words.say("only rows dated", start=run.window_lower, end=run.window_end)
    for key, is_too_large in (("clients too large", True), ("clients not checked", False)):
        if rfcs := [rfc.upper() for rfc, one in coverage.clients_not_checked.items() if one == is_too_large]:
            more = [words.say("more clients", count=len(rfcs) - _CLIENTS_NAMED)] if rfcs[_CLIENTS_NAMED:] else []
            yield words.say(key, count=len(rfcs), rfcs=words.listed([*rfcs[:_CLIENTS_NAMED], *more]))
    if coverage.clients_not_compared:
        yield words.say("clients not compared", count=len(coverage.clients_not_compared))
    if coverage.failing_since:
        yield words.say("failing", at=coverage.failing_since)
    elif coverage.is_overdue:
        yield words.say("overdue")


def command_for_the_rest(coverage: Coverage) -> str | None:
    run = f"consistencia run {coverage.layer.name}"
    if window := coverage.backfill:
        return f"{run} --from {_typed(window.lower)[:10]} --to {_typed(window.end + timedelta(seconds=59))}"
    if rfcs := list(coverage.clients_not_checked)[:_CLIENTS_NAMED]:
        return " ".join([run, *(f"--rfc {shlex.quote(rfc.upper())}" for rfc in rfcs)])
    if coverage.layer.covers_all_keys and (not coverage.reached or coverage.failing_since or coverage.is_overdue):
        return f"{run} --now" if is_by_date_of_issue(coverage.layer) else run
    return None


def _typed(moment: datetime) -> str:
    """As the command line reads a time, to the minute."""
    return f"{moment.astimezone(MEXICO_CITY):%Y-%m-%dT%H:%M}"
