"""An API whose pages cannot be trusted, and a webhook that fails. Each meets a new loss, which is on the last page."""

from itertools import count
from unittest.mock import patch

from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.support.api import reply_of


def _while_it(day, **faults):
    day.events.lose("buro")
    before = len(day.world.api.requests)
    with patch.multiple(day.world.api, **faults):
        day.command()
    assert len(day.world.api.requests) > before, "the fault did not strike"


def _sometimes_without_a_total(day):
    return day.random.choice([lambda size: size, lambda size: None])


@fault("buro")
def api_skips_a_row(day):
    """With a total, once or in every listing. Without one only once, since two listings that agree are believed."""
    api, total = day.world.api, _sometimes_without_a_total(day)
    times, struck = day.random.choice([1, 999]) if total(1) else 1, count()

    def skip(rows, page):
        is_last = api.collections["/reports"][-1] in rows
        return rows[:-1] if is_last and next(struck) < times else rows

    _while_it(day, spoil=skip, total=total)


@fault("buro")
def api_repeats_a_row(day):
    """Besides the others or, with a total, in the place of the last."""
    api, total = day.world.api, _sometimes_without_a_total(day)
    displaces = total(1) and day.random.random() < 0.5
    listings = count()

    def repeat(rows, page):
        every = api.collections["/reports"]
        # Without a total the API is listed twice, and a row that both listings give twice is a true duplicate.
        if every[-1] not in rows or (not total(1) and next(listings) % 2):
            return rows
        return [every[0], *(rows[:-1] if displaces else rows)]

    _while_it(day, spoil=repeat, total=total)


@fault("buro")
def api_links_in_a_loop(day):
    """Under one link, or under a new one each time."""
    suffixes = count() if day.random.random() < 0.5 else iter(lambda: 0, 1)

    def loop(request, reply):
        if "offset=30" not in request.target:
            return reply
        return reply_of({**reply.json(), "hydra:view": {"hydra:next": f"/reports?offset=10&n={next(suffixes)}"}})

    _while_it(day, fault=loop, total=_sometimes_without_a_total(day))


@fault("buro")
def api_lies_about_its_total(day):
    """By one either way, or by stopping its count at the end of a page, or at none."""
    _while_it(
        day, total=day.random.choice([lambda size: size - 1, lambda size: size + 1, lambda size: 20, lambda size: 0])
    )


@fault("buro")
def webhook_fails_in_a_pass(day):
    day.events.lose("buro", 4)
    day.run_cleanly()
    day.events.mend("buro", share=0.2)
    api, status = day.world.api, day.random.choice([401, 422, 503])
    taken = len(api.messages) + day.random.choice([0, 1, 99])

    def refuse(request, reply):
        return reply_of({}, status) if request.method == "POST" and len(api.messages) >= taken else reply

    with patch.object(api, "fault", refuse):
        day.repair()
