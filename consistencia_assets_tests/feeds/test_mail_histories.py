"""Whatever the shops send, repeat, correct or forward, the copy has the totals that a person would work out."""

import random
from collections import Counter
from dataclasses import dataclass, replace

import pytest

from consistencia_assets_tests.feeds.shops import FORGED, KEY, csv, fed
from consistencia_assets_tests.support.mail import forwarded, mail, zipped

SENDERS, NAMES = ("norte@example.com", "sur@example.com"), ("merma.csv", "merma 1/7/26.csv")


@dataclass(frozen=True)
class Sent:
    sender: str
    name: str
    day: int
    # Each product with its amount. None is a cell that is no number.
    rows: tuple[tuple[str, int | None], ...]

    @property
    def good(self):
        return {(sku, amount) for sku, amount in self.rows if amount is not None}

    @property
    def bad_products(self):
        return {sku for sku, amount in self.rows if amount is None}


def has_its_bad_rows_corrected(later, earlier):
    """A product is only once in a file, so a bad row is still there if its product is."""
    return earlier.bad_products and earlier.bad_products <= dict(later.rows).keys() and earlier.good <= later.good


def wanted(history, has_key, corrects=has_its_bad_rows_corrected, names_count=True):
    """The total by sender, day and product."""
    if has_key:
        return {(file.sender, file.day, sku): amount for file in dict.fromkeys(history) for sku, amount in file.good}
    standing = {}
    for file in dict.fromkeys(history):
        earlier = standing.setdefault(place := (file.sender, names_count and file.name, file.day), file)
        # A second file for one day counts only if it is the first with its bad rows corrected.
        if corrects(file, earlier):
            standing[place] = file
    totals = Counter()
    for file in standing.values():
        totals.update({(file.sender, file.day, sku): amount for sku, amount in file.good})
    return dict(totals)


def next_file(rng, history):
    if not history or rng.random() < 0.3:
        rows = tuple((sku, rng.choice([1, 30, None, None])) for sku in rng.sample("abc", rng.randint(1, 3)))
        return Sent(rng.choice(SENDERS), rng.choice(NAMES), rng.randint(1, 6), rows)
    file = rng.choice(history[-3:] if rng.random() < 0.5 else history)
    repaired = replace(file, rows=tuple((sku, amount or 5) for sku, amount in file.rows))
    corrected = replace(file, rows=((file.rows[0][0], rng.randint(6, 9)), *file.rows[1:]))
    swapped = replace(
        file, rows=tuple((sku, amount) if amount else (f"{sku}{len(history)}", 5) for sku, amount in file.rows)
    )
    twins = [replace(file, sender=rng.choice(SENDERS)), replace(file, name=rng.choice(NAMES))]
    return rng.choice([file, repaired, repaired, repaired, corrected, swapped, *twins])


def as_a_mail(rng, file, **options):
    text = csv(*(f"{sku},{amount or 'n/a'}" for sku, amount in file.rows), day=file.day)
    if len(file.good) == len(file.rows) and file.day == 2:
        text += f"\n,TOTAL,{sum(amount for _, amount in file.rows)}"
    files = {file.name: text.replace(",", rng.choice(",;")) + rng.choice(["", "\n"])}
    if "/" not in file.name and rng.random() < 0.3:
        files = {"todo.zip": zipped(files)}
    if not options and rng.random() < 0.3:
        return forwarded(mail(files, "otro@example.org"), file.sender)
    return mail(files, file.sender, **options)


def live_through(world, box, seed, rounds=3, **rules):
    rng, history = random.Random(seed), []
    # The feed has a key from the start, gains one on the way, or never has one.
    key_from = (0, rounds - 1, rounds)[seed % 3]
    for now in range(rounds):
        feed = fed(world, KEY if now >= key_from else "")
        for _ in range(20):
            file = next_file(rng, history)
            if rng.random() < 0.1:
                box.deliver(as_a_mail(rng, file, above=FORGED))
            # A file that its correction replaced before there was a key does not come back.
            elif not (0 < key_from < rounds and file in history and len(file.good) < len(file.rows)):
                box.deliver(as_a_mail(rng, file))
                history.append(file)
        if rng.random() < 0.5:
            feed.load()
        else:
            assert not feed.run().findings.counts.found
        totals = Counter()
        for sender, day, sku, amount in feed.live("_from, fecha, sku, cantidad"):
            totals[sender, day.day, sku] += amount
        assert totals == wanted(history, now >= key_from, **rules), f"round {now}"
        box.delete(*rng.sample(sorted(box.mails), len(box.mails) // 3))


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))])
def test_the_totals_are_those_that_the_senders_meant(world, box, seed):
    live_through(world, box, seed)


@pytest.mark.slow
@pytest.mark.parametrize("either_world", ["duckdb"], indirect=True)
@pytest.mark.parametrize(
    "wrong_rule",
    [
        {"corrects": lambda later, earlier: True},
        {"corrects": lambda later, earlier: False},
        {"corrects": lambda later, earlier: earlier.bad_products and earlier.good <= later.good},
        {"names_count": False},
    ],
    ids=["any file corrects", "no file corrects", "any file with the good rows corrects", "names do not count"],
)
def test_the_histories_tell_a_wrong_rule_from_the_feeds(world, box, wrong_rule):
    with pytest.raises(AssertionError, match="round"):
        live_through(world, box, 2, **wrong_rule)
