"""Systems that answer well, but wrongly. Each meets a new loss, and most an open gap, which they must not close."""

from unittest.mock import patch

import httpx

from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.oracle import RFCS
from consistencia_assets_tests.support.servers import Reply

_TABLES = {
    "ingestion": ["log"],
    "source": ["log"],
    "transform": ["log", "model"],
    "items": ["items"],
    "payments": ["payments", "payments_copy"],
    "refunds": ["refunds", "refunds_copy"],
    "buro": ["reports", "reports_copy"],
    "orders": ["orders"],
}


def _while_wrong(day, instead=(), **faults):
    """For one command or two, since such a mistake lasts."""
    if day.random.random() < 0.75:
        day.open_a_gap()
    # Before its first load, a feed has nothing by which to know its source from another.
    if day.layer == "orders":
        day.have_a_first_run()
    day.events.lose(day.layer)
    with patch.multiple(day.world, instead=dict(instead), **faults):
        for _ in range(day.random.choice([1, 1, 2])):
            day.run_or_verify()


def _by_id(rows):
    return {row["id"]: row for row in rows}


@fault("source", "items")
def syntage_is_empty(day):
    """Of clients, of everyone's invoices, or of one client's. Look-ups by id still work."""
    world = day.world
    path = day.random.choice(["/entities", "/entities/", f"/entities/{world.syntage.entity(RFCS[0])}/"])

    def answer(request):
        is_chosen = request.url.path.startswith(path) if path.endswith("/") else request.url.path == path
        return httpx.Response(200, json={"hydra:member": [], "hydra:totalItems": 0}) if is_chosen else None

    _while_wrong(day, syntage_fault=answer)


@fault("source", "items")
def syntage_is_another_account(day):
    """Which may have the same clients."""
    rfcs = day.random.choice([RFCS, ["ZZZ090909ZZ9"]])
    invoices, items = (_by_id(day.events.invoice(rfc=rfc) for rfc in rfcs for _ in range(2)) for _ in range(2))
    _while_wrong(day, {"syntage": invoices, "syntage_items": items})


@fault("source", "items")
def syntage_answers_404(day):
    """For everything, for each client, or for each invoice."""
    path = day.random.choice(["/", "/entities/", *["/invoices/"] * (day.layer == "source")])
    if path == "/invoices/":  # So that one is asked for.
        del day.world.real.syntage[day.events.healthy(1)[0]["id"]]
    _while_wrong(day, syntage_fault=lambda request: httpx.Response(404) if request.url.path.startswith(path) else None)


@fault("ingestion")
def index_is_empty(day):
    def answer(request, reply):
        nothing = {"hits": {"total": {"value": 0, "relation": "eq"}, "hits": []}, "aggregations": {}}
        return Reply.of(reply.json() | nothing) if "_search" in request.target else reply

    _while_wrong(day, {"documents": []}, elk_fault=answer)


@fault("ingestion")
def index_is_another_account(day):
    elk, foreign = day.world.elk, [day.events.invoice(rfc=RFCS[0]) for _ in range(5)]
    name = f"{elk.shared}_foreign"
    elk.create_shared("_foreign")
    elk.send([("index", elk.place(row), row) for row in foreign], into=name)
    documents = [{**row, "index": "invoices"} for row in foreign]
    _while_wrong(day, {"documents": documents}, given=day.world.given | {"elk_indices": name})
    elk.call("DELETE", f"/{name}")


@fault("ingestion")
def index_answers_404(day):
    """For everything, or for each search."""
    path = day.random.choice(["/", "_search"])
    _while_wrong(day, elk_fault=lambda request, reply: Reply.of({}, 404) if path in request.target else reply)


@fault(*_TABLES)
def table_is_empty(day):
    """As while it is being loaded again."""
    name = day.random.choice(_TABLES[day.layer])
    _while_wrong(day, {name: type(getattr(day.world.real, name))()})


@fault("payments", "refunds", "orders")
def database_is_another_account(day):
    _while_wrong(day, {day.layer: _by_id(day.events.row(day.world.true_now) for _ in range(8))})


@fault("buro")
def api_is_another_account(day):
    _while_wrong(day, {"reports": _by_id(day.events.row() for _ in range(8))})


@fault("buro")
def api_answers_404(day):
    """For everything, for each row, or for the rows that are not on its first page."""
    api, how = day.world.api, day.random.choice(["/reports", "/reports/", "later rows"])

    def answer(request, reply):
        key = request.target.removeprefix("/reports/")
        is_late = key in [row["id"] for row in api.collections["/reports"][api.page_size :]]
        return Reply.of({}, 404) if request.target.startswith(how) or (how == "later rows" and is_late) else reply

    day.open_a_gap()
    day.events.lose("buro")
    with patch.object(api, "fault", answer):
        day.run_or_verify()
