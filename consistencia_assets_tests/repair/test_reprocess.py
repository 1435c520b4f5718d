import re
import threading
from datetime import timedelta

import grpc
import pytest
from google import pubsub_v1 as pubsub

from consistencia_assets.core.errors import ConsistenciaError, Refused, SystemFault
from consistencia_assets.invoices.repair.selections import GapsAndAnomalies
from consistencia_assets.tracking.repair.choice import Choice
from consistencia_assets_tests.support.pipeline import TOPIC
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, one_error, row

NO_WAIT, BRIEFLY = timedelta(0), timedelta(seconds=0.1)


@pytest.fixture
def pipeline(world):
    return world.with_healthy_invoices().start_pipeline()


def lose(world, count, rfc="A", **fields):
    rows = [row(f"{rfc}{number}", rfc, **fields) for number in range(count)]
    world.log(*rows)
    return [lost["id"] for lost in rows]


def send(world, wait=BRIEFLY, **choice):
    return world.repair().send(Choice(**choice), wait)


def tags(pipeline):
    return {message["webhook_uuid"].partition(":")[0] for message in pipeline.messages}


def test_without_publish_nothing_is_sent_or_written_whatever_the_settings(world, pipeline):
    lose(world, 86)
    world.run()
    before = world.row_counts()
    result = world.cli("reprocess", REPROCESS_APPLY="true")
    assert result.returncode == 0
    assert "86 messages for 1 RFC: about 0:00:02" in result.stdout
    assert '"via_api": true' in result.stdout
    assert (pipeline.messages, world.row_counts()) == ([], before)


def test_the_message_is_as_the_pipeline_expects(world, pipeline):
    world.log(row("U", "ñ&a", id="Mixed/Case"))
    world.run()
    world.now += 2 * DAY
    assert world.cli("reprocess", "--publish", "--rfc", " Ñ&A").returncode == 0
    [message] = pipeline.messages
    assert re.fullmatch(r"rp0724:[0-9a-f-]{36}", message.pop("webhook_uuid"))
    url = f"{world.settings.syntage_url}/invoices/Mixed%2FCase"
    assert message == {"rfc": "Ñ&A", "via_api": True, "url": url, "id": "Mixed/Case"}
    assert [(gap["estado"], gap["intentos"]) for gap in world.gaps("faltantes_historial")] == [("resuelto", 1)]


def test_sent_is_not_repaired(world, pipeline):
    ids = lose(world, 120)
    pipeline.drops = set(ids[-7:])
    world.run()
    assert send(world).sent == 120
    result = world.cli("verify")
    assert result.returncode == 1
    assert re.search(r"rp0724\s+120\s+113\s+7\s+0\s+7", result.stdout)
    assert "Keep the pipeline on" in result.stdout
    assert {(gap["id"], gap["estado"]) for gap in world.gaps()} == {(one, "en_reproceso") for one in pipeline.drops}

    assert send(world).plan.left_out == {"on_their_way": 7}
    pipeline.messages.clear()
    pipeline.drops = set()
    send(world, tag="again")
    assert (sorted(pipeline.sent_ids), tags(pipeline)) == (sorted(ids[-7:]), {"again"})
    result = world.cli("verify", "--wait")
    assert (result.returncode, "can be switched off" in result.stdout) == (0, True)


@pytest.mark.slow
def test_a_gap_is_sent_again_when_overdue_and_is_a_dead_letter_when_its_last_attempt_is(world, pipeline):
    pipeline.drops = set(lose(world, 1))
    world.run()
    for _ in range(3):
        assert send(world, NO_WAIT).sent == 1
        world.verify()
        assert world.gaps()[0]["estado"] == "en_reproceso"
        world.now += 3 * HOUR
    world.verify()
    assert [(gap["estado"], gap["intentos"]) for gap in world.gaps()] == [("agotado", 3)]
    assert tags(pipeline) == {"rp0724", "rp0724b", "rp0724c"}

    world.now += DAY
    world.run()
    assert world.repair().plan(Choice(automatic=True)).plan.messages == 0
    assert world.repair().plan(Choice()).plan.messages == 1


def test_with_the_pipeline_off_only_canaries_go_and_the_next_pass_picks_others(world, pipeline):
    world.cluster.create_index("invoices-big")
    lose(world, 5), lose(world, 5, "B"), lose(world, 5, "BIG")
    world.run()
    pipeline.is_on = False

    assert "is the pipeline running?" in one_error(world.cli("reprocess", "--publish", "--canary-wait", "0.1"))
    assert sorted(message["rfc"] for message in pipeline.messages) == ["A", "BIG"]
    assert {(gap["intentos"], gap["estado"]) for gap in world.gaps()} == {(0, "abierto")}

    pipeline.is_on, pipeline.drops = True, set(pipeline.sent_ids)
    assert send(world).sent == 15


def test_the_one_bad_invoice_of_a_dedicated_index_blocks_nothing(world, pipeline):
    world.cluster.create_index("invoices-big")
    lose(world, 3)
    pipeline.drops = set(lose(world, 1, "BIG"))
    world.run()
    with pytest.raises(ConsistenciaError, match="1 of 2 canaries"):
        send(world)
    send(world)
    assert world.verify().open_gaps == 1


def test_a_canary_in_the_wrong_index_stops_the_pass(world, pipeline):
    world.cluster.create_index("invoices-big")
    lose(world, 3, "BIG")
    world.run()
    pipeline.knows_dedicated_indices = False
    with pytest.raises(ConsistenciaError, match="arrived in invoices, not in invoices-big"):
        send(world)
    assert len(pipeline.messages) == 1


def test_what_arrived_since_detection_is_not_sent(world, pipeline):
    ids = lose(world, 2)
    world.run()
    world.index(world.known[ids[0]])
    send(world)
    assert pipeline.sent_ids == ids[1:]


def test_nothing_is_sent_on_an_incomplete_look(world, pipeline):
    lose(world, 2)
    world.serve().run()
    world.elk_fault = lambda request, reply: reply.of({**reply.json(), "timed_out": True})
    with pytest.raises(SystemFault, match="incomplete"):
        send(world)
    assert pipeline.messages == []


def test_a_source_gap_is_repaired_too(world, pipeline):
    world.issue(row("U", "A"), row("V", "A"))
    world.run("source")
    assert send(world).sent == 2
    assert world.verify().open_gaps == 0


def test_anomalies_are_sent_only_on_request_and_only_while_they_last(world, pipeline):
    world.cluster.create_index("invoices-big")
    changed = {"updatedat": NOW - DAY, "load_dts": NOW - DAY}
    world.deliver(row("stale", "A"), row("mended", "A"), row("astray", "BIG"))
    world.log(row("stale", "A", **changed), row("mended", "A", **changed))
    world.run()
    world.index(row("mended", "A", **changed))

    assert send(world).sent == 0
    send(world, selection=GapsAndAnomalies(world.project.named("ingestion")))
    assert sorted(pipeline.sent_ids) == ["id-astray-big", "id-stale-a"]
    assert "Keep the pipeline on" in " ".join(world.verify().lines())
    assert world.run().summary["desactualizados"] == 0


def test_a_narrowed_plan_says_what_it_leaves_out(world, pipeline):
    lose(world, 3)
    lose(world, 4, "B", load_dts=NOW - DAY)
    world.log(row("no-id", "B", id=None))
    world.run()
    plan = world.repair().plan(Choice(limit=3, written_since=NOW - DAY)).plan
    assert plan.by_group == [{"layer": "ingestion", "rfc": "b", "messages": 3}]
    assert plan.left_out == {"written_earlier": 3, "over_the_limit": 1, "without_id": 1}


@pytest.mark.parametrize(
    "subscription",
    [
        grpc.StatusCode.NOT_FOUND,
        pubsub.Subscription(topic=TOPIC, detached=True),
        pubsub.Subscription(topic="_deleted-topic_"),
    ],
    ids=["expired", "detached", "orphaned"],
)
def test_nothing_is_sent_to_a_topic_without_its_subscription(world, pipeline, subscription):
    lose(world, 1)
    world.run()
    pipeline.subscription = subscription
    with pytest.raises(SystemFault, match="messages would be lost"):
        send(world)
    assert pipeline.messages == []


def test_a_subscription_that_may_not_be_read_is_not_taken_for_absent(world, pipeline):
    lose(world, 1)
    world.run()
    pipeline.subscription = grpc.StatusCode.PERMISSION_DENIED
    assert send(world).sent == 1


def test_bad_requests_get_a_clear_message(world, pipeline, subtests):
    assert "No run has been published" in one_error(world.cli("reprocess"))
    lose(world, 1)
    world.run()
    for arguments, message in [
        (["--rfc", "NOBODY"], "no RFC nobody"),
        (["--tag", "fourteen-chars"], "at most 13"),
        (["--layer", "transform"], "the remedy lies in dbt"),
        (["--limit", "0"], "1 or more"),
        (["--load-dts-desde", "01/02/2026"], "more than one date"),
    ]:
        with subtests.test(message):
            assert message in one_error(world.cli("reprocess", "--publish", *arguments))
    assert "does not exist" in one_error(world.cli("reprocess", "--publish", PUBSUB_TOPIC=f"{TOPIC}-typo"))
    assert pipeline.messages == []


def test_a_failure_in_the_middle_of_a_batch_records_only_what_was_taken(world, pipeline):
    ids = lose(world, 2500)
    world.run()
    pipeline.is_on = False
    pipeline.fault = lambda batch: grpc.StatusCode.PERMISSION_DENIED if pipeline.messages else None
    with pytest.raises(SystemFault, match="the same command sends the rest"):
        send(world, NO_WAIT)
    assert sorted(attempt["id"] for attempt in world.table("invoices_reprocess_attempts")) == sorted(pipeline.sent_ids)

    pipeline.fault = lambda batch: None
    send(world, NO_WAIT)
    assert sorted(pipeline.sent_ids) == sorted(ids)


@pytest.mark.slow
def test_a_second_pass_is_refused_while_one_runs_and_a_killed_one_resumes(world, pipeline):
    ids = lose(world, 7000)
    world.run()
    pipeline.is_on = False
    midway, killed = threading.Event(), threading.Event()

    def hang_midway(batch):
        if len(pipeline.messages) >= 5000:
            midway.set()
            killed.wait(180)

    pipeline.fault = hang_midway
    first = world.start("reprocess", "--publish", "--canary-wait", "0")
    assert midway.wait(180)
    with pytest.raises(Refused, match="busy with repair"):
        send(world, NO_WAIT)
    first.kill()
    first.wait()
    killed.set()

    assert send(world, NO_WAIT).sent == 2000
    assert (set(pipeline.sent_ids), tags(pipeline)) == (set(ids), {"rp0724"})
    assert {gap["intentos"] for gap in world.gaps()} == {1}


def test_verify_waits_while_more_keep_arriving(world, pipeline):
    ids = lose(world, 6)
    world.serve().run()

    def one_more_after_each_look(request, reply):
        if b'"ids"' in request.body and len(ids) > 1:
            world.index(world.known[ids.pop()])
        return reply

    world.elk_fault = one_more_after_each_look
    done = world.verify(wait=True, pause=NO_WAIT)
    assert (done.closed, done.open_gaps) == (5, 1)


def test_a_source_canary_must_reach_its_own_index_too(world, pipeline):
    world.cluster.create_index("invoices-big")
    world.issue(row("U", "BIG"), row("V", "BIG"))
    world.run("source")
    pipeline.knows_dedicated_indices = False
    with pytest.raises(ConsistenciaError, match="did not arrive where they belong"):
        send(world)
    assert len(pipeline.messages) == 1


def test_the_daily_limit_holds_for_the_plan_that_would_be_sent(world, pipeline):
    world.given |= {"reprocess_apply": True, "reprocess_max": 3, "persistence_days": 1}
    lose(world, 2)
    world.run()
    assert send(world, automatic=True).sent == 2
    lose(world, 2, "B")
    world.run()
    assert (send(world, automatic=True).sent, len(pipeline.messages)) == (None, 2)


def test_an_account_that_may_not_publish_is_told_so(world, pipeline):
    pipeline.rights = []
    assert "roles/pubsub.publisher" in world.cli("doctor").stdout
