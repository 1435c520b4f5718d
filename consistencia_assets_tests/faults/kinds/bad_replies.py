"""Systems that fail, answer in part, or change while they are read."""

from contextlib import contextmanager, suppress
from unittest.mock import patch

import grpc
import httpx

from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.oracle import BIG, DAY
from consistencia_assets_tests.support.indices import lose_a_shard, time_out
from consistencia_assets_tests.support.servers import Reply


@contextmanager
def spoiling(day, spoil, is_chosen, times):
    """The index's first so many good replies that are chosen, given the request's body and their own."""
    left = [None] * times

    def answer(request, reply):
        with suppress(IndexError):  # Replies come side by side, and `pop` alone is atomic.
            if reply.status == 200 and is_chosen(request.body, reply.body):
                left.pop()
                return spoil(reply.json())
        return reply

    with patch.object(day.world, "elk_fault", answer):
        yield
    assert len(left) < times, "the fault did not strike"


def _in_a_run(day, spoil, marker, times):
    # So that there is something to list, and something to look up.
    day.world.elk.change(put=day.events.healthy(2))
    day.events.lose("ingestion")
    with spoiling(day, spoil, lambda asked, answered: marker in asked, times):
        day.command()


@fault("ingestion")
def shard_lost(day):
    how = day.random.choice([lose_a_shard, time_out])

    def partial(body):
        body["hits"] = {"total": {"value": 0, "relation": "eq"}, "hits": []}
        how(body)
        return Reply.of(body)

    if day.random.random() < 0.6:
        _in_a_run(day, partial, day.random.choice([b'"ids"', b"_seq_no"]), day.random.choice([1, 999]))
    else:
        day.open_a_gap()
        day.events.mend("ingestion", share=0.5)
        with spoiling(day, partial, lambda asked, answered: b'"ids"' in asked, 999):
            day.repair()


@fault("ingestion")
def documents_skipped(day):
    def skip(body):
        return Reply.of({**body, "hits": {**body["hits"], "hits": body["hits"]["hits"][1:]}})

    _in_a_run(day, skip, b"_shard_doc", day.random.choice([1, 999]))


@fault("ingestion")
def point_in_time_expired(day):
    def expire(body):
        day.world.elk.drop_points_in_time()
        return Reply.of(body)

    _in_a_run(day, expire, b'"pit"', day.random.choice([1, 999]))


@fault("ingestion")
def index_throttled_or_timing_out(day):
    status = day.random.choice([429, 503, 504])
    _in_a_run(day, lambda body: Reply.of({}, status), b"docvalue", day.random.choice([2, 999]))


@fault("ingestion")
def index_reply_cut_off(day):
    hangs_up = day.random.random() < 0.5

    def cut(body):
        whole = Reply.of(body)
        return Reply(200, whole.body, cut_at=99) if hangs_up else Reply(200, whole.body[:99], whole.headers)

    _in_a_run(day, cut, b"docvalue", day.random.choice([2, 999]))


@fault("ingestion")
def both_sinks_written_during_a_run(day):
    """Between the listing and the second look."""
    world, late, surplus = day.world, day.events.healthy(2), day.events.invoice(rfc=BIG)
    world.elk.change(delete=late, put=[surplus])

    def write(body):
        world.elk.change(put=late)
        world.real.log.append({**surplus, "issuedat": world.true_now - 200 * DAY, "load_dts": world.true_now})
        world.sync()
        return Reply.of(body)

    with spoiling(day, write, lambda asked, answered: b'"successful":true' in answered, 1):
        # `elk_count` is of the listing, so only the findings are those of the sinks as they now are.
        day.command(written_meanwhile=True)


@fault("ingestion", "source")
def pubsub_fails_in_a_pass(day):
    day.events.lose(day.layer, 4)
    day.run_cleanly()
    day.events.mend(day.layer, share=0.2)
    pipeline, code = day.world.pipeline, day.random.choice(["PERMISSION_DENIED", "INVALID_ARGUMENT"])
    taken = len(pipeline.messages)
    with patch.object(pipeline, "fault", lambda batch: len(pipeline.messages) > taken and grpc.StatusCode[code]):
        day.repair()


@fault("source", "items")
def syntage_fails(day):
    """From some request on: for a moment, or for good."""
    world, is_cut = day.world, day.random.random() < 0.5
    first = len(world.syntage_requests) + day.random.randint(1, 5)
    last = first + day.random.choice([2, 999])

    def answer(request):
        if first <= len(world.syntage_requests) < last:
            whole = world.syntage.answer(request)
            return httpx.Response(200, content=whole.content[:-9]) if is_cut else httpx.Response(503)
        return None

    with patch.object(world, "syntage_fault", answer):
        day.command()
    assert len(world.syntage_requests) >= first, "the fault did not strike"


@fault("payments", "refunds", "orders")
def database_goes_down(day):
    server, name = day.world.postgres, day.world.shop.name

    def go_down():
        server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        server.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", [name])

    day.events.lose(day.layer)
    day.strike(go_down, lambda saboteur: day.command(saboteur=saboteur), 12)
    server.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
