"""Changes that could leave a bucket's count and digest as they were. Nothing else is wrong in that bucket."""

from decimal import Decimal

from consistencia_assets_tests.faults.digesting import Digests
from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.oracle import DAY, VALUES

_IN_POSTGRES = ("payments", "refunds", "orders")


def _equal_rows(day, size, **values):
    """Adds rows that both sides have, and that are settled and inside any window."""
    day.events.mend(day.layer)
    truths, copies = day.world.real.sides(day.layer)
    rows = [day.events.row(day.world.true_now - 5 * DAY) | values for _ in range(size)]
    truths |= {row["id"]: row for row in rows}
    if day.layer == "orders":
        day.run_cleanly()
    else:
        copies += rows
    return rows


def _run_with(day, digests, **allowances):
    result = day.command(digests=digests, **allowances)
    assert result.compared_digests, "the fault did not strike"
    assert result.code in (0, 1), f"the next run needs help: {result.output}"


def _change_the_source(day, *rows):
    """Their times stay, so a feed's cursor does not show them."""
    day.world.real.sides(day.layer)[0].update({row["id"]: row for row in rows})
    _run_with(day, Digests(in_one_bucket=True))


@fault(*_IN_POSTGRES)
def value_moves_between_columns(day):
    """All of it, a letter of it, or past a NULL or a character that might separate columns."""
    separator = day.random.choice(",|:;\t\x1f")
    before, after = day.random.choice(
        [
            (("PAID", "MXN"), ("MXN", "PAID")),
            (("PAID", "MXN"), ("PAIDM", "XN")),
            (("PAID", None), (None, "PAID")),
            (("", None), (None, "")),
            ((f"A{separator}B", "C"), ("A", f"B{separator}C")),
        ]
    )
    # Only NULLs lie between the two columns.
    [row] = _equal_rows(day, 1, status=before[0], total=None, currency=before[1])
    _change_the_source(day, row | {"status": after[0], "currency": after[1]})


@fault(*_IN_POSTGRES)
def values_move_between_rows(day):
    one, other = _equal_rows(day, 2)
    moved = day.random.choice([("total",), VALUES])
    _change_the_source(day, one | {name: other[name] for name in moved}, other | {name: one[name] for name in moved})


@fault(*_IN_POSTGRES)
def changes_cancel_out(day):
    """In a sum, or in an XOR, as the same change of two equal values does."""
    one, other = _equal_rows(day, 2, total=Decimal(50))
    _change_the_source(day, one | {"total": Decimal(51)}, other | {"total": Decimal(day.random.choice([49, 51]))})


@fault("payments", "refunds")
def row_repeated_beside_a_deleted_one(day):
    """The count stays the same, and a row that is there three times has the XOR of one."""
    repeated, *gone = _equal_rows(day, day.random.choice([2, 3]), total=Decimal(50))
    copies = day.world.real.sides(day.layer)[1]
    copies[:] = [*(row for row in copies if row not in gone), *[repeated] * len(gone)]
    _run_with(day, Digests(in_one_bucket=True))


@fault(*_IN_POSTGRES)
def written_between_the_sums_and_the_read(day):
    """Rows are added, changed and deleted on both sides, and a wrong one is mended. One more is lost just then."""
    world, (changed, deleted, mended, lost, standing) = day.world, _equal_rows(day, 5)
    truths, copies = world.real.sides(day.layer)
    truths |= {row["id"]: day.events.spoilt(row) for row in (mended, standing)}

    def write():
        new = [day.events.row(), {**day.events.spoilt(changed), "updated_at": world.true_now}]
        truths.update({row["id"]: row for row in (*new, mended, day.events.spoilt(lost))})
        del truths[deleted["id"]]
        if day.layer != "orders":
            copies[:] = [*(row for row in copies if row not in (changed, deleted)), *new]
        world.sync()

    _run_with(day, Digests(after_the_sums=write), written_meanwhile=True)
