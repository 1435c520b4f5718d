"""A declared comparison with a `repair`, through the commands."""

import json
import re
import signal
from pathlib import Path

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.api import reply_of, source
from consistencia_assets_tests.support.pipeline import TOPIC, PubSubServer
from consistencia_assets_tests.support.servers import Reply, free_port
from consistencia_assets_tests.support.world import DAY, HOUR, one_error

WEBHOOK = "webhook: REPAIR_URL, rate_limit: 5000"
BRIEFLY = ("--canary-wait", "0.1")


def declare(world, repair=f'{WEBHOOK}, message: {{id: "{{id}}"}}', side="{table: t.a}", more="key: id", others=""):
    comparison = f"{{source: {side}, target: {{table: t.b}}, {more}, repair: {{{repair}}}}}"
    world.declare(f"{{layers: {{}}, comparisons: {{buro: {comparison}, {others}}}}}")


def copying(world, target="b"):
    def copy(message):
        with world.warehouse_lock():
            world.hand.execute(f"DELETE FROM t.{target} WHERE id = {message['id']}")
            world.hand.execute(f"INSERT INTO t.{target} SELECT * FROM t.a WHERE id = {message['id']}")

    return copy


@pytest.fixture
def lossy(world, api):
    """The copy lacks 1 and 2, has 3 wrong, 4 twice, and 9 besides. A webhook copies what it is told to."""
    create(world, a="SELECT n AS id, 'Shop ' || n % 2 AS shop, 10 AS total FROM range(1, 7) t(n)")
    create(
        world,
        b="SELECT * REPLACE (total + (id = 3)::INT AS total) FROM t.a WHERE id > 2"
        " UNION ALL FROM t.a WHERE id = 4 UNION ALL SELECT 9, 'Shop 1', 0",
    )
    api.on_message = copying(world)
    world.given["persistence_days"] = 1
    return api


def states(world):
    return {gap["clave"]: gap["estado"] for gap in world.gaps("faltantes_historial")}


def test_a_lost_batch_of_an_api_goes_from_detection_to_resuelto_by_run_and_tick_alone(world, api, hook):
    api.collections["/reports"], api.page_size = [{"id": n, "score": n} for n in range(60)], 5
    create(world, a="SELECT n AS id, n AS score FROM range(60) t(n)", b="FROM t.a WHERE id NOT BETWEEN 20 AND 24")
    api.on_message, world.given["reprocess_apply"] = copying(world), True
    declare(world, side=source(more="look_up: '/reports/{id}'"))
    for _day in range(2):
        assert api.messages == []
        assert (world.cli("run", "buro").returncode, world.cli("tick").returncode) == (1, 0)
        world.now += DAY
    assert sorted(message["id"] for message in api.messages) == [20, 21, 22, 23, 24]
    assert (set(states(world).values()), world.cli("run", "buro").returncode) == ({"resuelto"}, 0)
    assert len(hook.titles) == 2


def test_nothing_is_sent_unless_it_is_asked_for_and_only_what_a_message_can_mend(world, lossy):
    declare(world, more="key: id, group_by: shop")
    world.cli("run", "buro")
    plan = " ".join(world.cli("reprocess").stdout.split())
    assert "3 messages for 2 groups. Left out: 2 that are surplus or duplicated" in plan
    assert re.search(r'A sample message: \{"id": \d\}', plan)
    assert (world.cli("tick").returncode, lossy.messages) == (1, [])
    assert "consistencia reprocess --layer buro" in world.cli("investigate").stdout

    assert world.cli("reprocess", "--layer", "buro", "--group", "Shop 1", "--publish").returncode == 0
    assert sorted(message["id"] for message in lossy.messages) == [1, 3]
    world.cli("verify")
    assert states(world) == {"1": "resuelto", "3": "resuelto", "2": "abierto", "4": "abierto", "9": "abierto"}
    assert "Shop 1" not in str(
        [event.message for run in world.instance().get_runs() for event in world.instance().all_logs(run.run_id)]
    )
    assert not re.search("(?i)rfc|invoice", plan + world.cli("reprocess", "--help").stdout)


def test_a_value_stays_a_value_in_its_own_type(world, api):
    values = '\'x", "admin": {id}\' AS id, 7 AS part, 12345678901234567890.10 AS total'
    values += ", TRUE AS ok, [1] AS tags, NULL::TEXT AS note"
    create(world, a=f"SELECT {values}, TIMESTAMPTZ '2026-07-01 10:00:00-06' AS sold", b="FROM t.a LIMIT 0")
    columns = ", ".join(
        f'{name}: "{{{name.upper()}}}"' for name in ("id", "part", "total", "ok", "tags", "note", "sold")
    )
    constants = "via_api: true, n: 5, quoted: 'true', zip: 010, url: ['/r/{id}/{part}']"
    declare(
        world,
        f"{WEBHOOK}, headers: {{X-API-Key: BURO_KEY}}, message: {{{columns}, {constants}}}",
        more="key: [id, part], ignore: note",
    )
    world.cli("run", "buro")
    assert world.cli("reprocess", "--publish", "--canary-wait", "0").returncode == 0
    [request], key = api.requests, 'x", "admin": {id}'
    assert json.loads(request.body, parse_float=str) == {
        **{"id": key, "part": 7, "total": "12345678901234567890.10", "ok": True, "tags": [1], "note": None},
        **{
            "sold": "2026-07-01T16:00:00Z",
            "via_api": True,
            "n": 5,
            "quoted": "true",
            "zip": "010",
            "url": [f"/r/{key}/7"],
        },
    }
    assert request.headers["x-api-key"] == api.settings["BURO_KEY"]


def test_a_topic_gets_the_messages_only_if_something_reads_it(world, lossy):
    pubsub = world.enter_context(PubSubServer())
    world.given["pubsub_emulator_host"] = pubsub.settings["pubsub_emulator_host"]
    declare(world, f'topic: {TOPIC}, message: {{id: "{{id}}", via_api: true}}')
    world.cli("run", "buro")
    subscriptions, pubsub.subscriptions = pubsub.subscriptions, []
    assert "has no subscription" in one_error(world.cli("reprocess", "--publish"))
    assert "has no subscription" in " ".join(world.cli("doctor").stdout.split())
    pubsub.subscriptions = subscriptions
    assert "canaries did not arrive" in one_error(world.cli("reprocess", "--publish", *BRIEFLY))
    assert pubsub.messages == [{"id": 1, "via_api": True}]


@pytest.mark.parametrize("refusal", [reply_of({}, 500), reply_of({}, 404), Reply(307, b"", {"Location": "/elsewhere"})])
def test_a_message_that_the_webhook_does_not_take_is_no_attempt_and_its_url_stays_secret(world, lossy, refusal):
    declare(world)
    world.cli("run", "buro")
    lossy.fault = lambda request, reply: refusal
    said = one_error(world.cli("reprocess", "--publish", "--canary-wait", "0"))
    assert (f"HTTP {refusal.status}" in said, set(states(world).values())) == (True, {"abierto"})
    assert ({request.target for request in lossy.requests}, "3Vx9" in said) == (
        {"/hooks/made-up-token-3Vx9Qm27"},
        False,
    )


@pytest.mark.slow
def test_a_gap_is_not_sent_again_before_its_message_could_arrive_nor_past_its_attempts(world, lossy):
    lossy.on_message, world.given["reprocess_apply"] = lambda message: None, True
    declare(world, f'{WEBHOOK}, arrival: 3h, message: {{id: "{{id}}"}}')
    world.cli("run", "buro")
    sent = []
    for hours in (2, 2, 4, 4, 4):
        sent.append(json.loads(world.cli("tick", "--canary-wait", "0", "--json").stdout)["sent"])
        world.now += hours * HOUR
    assert (sent, states(world)["1"]) == ([3, 0, 3, 3, 0], "agotado")


@pytest.mark.slow
def test_a_pipeline_that_is_off_holds_back_only_its_own_gaps(world, lossy):
    create(world, c="FROM t.a WHERE id > 2")
    repair = f'{WEBHOOK}, message: {{id: "{{id}}", to: c}}'
    other = f"alive: {{source: {{table: t.a}}, target: {{table: t.c}}, key: id, repair: {{{repair}}}}}"
    declare(world, others=other)
    lossy.on_message, world.given["reprocess_apply"] = (
        lambda message: "to" in message and copying(world, "c")(message),
        True,
    )
    world.cli("run", "buro", "alive")
    first = world.cli("tick", *BRIEFLY, "--json")
    assert (first.returncode, json.loads(first.stdout)["closed"]) == (2, 2)

    world.now += HOUR
    create(world, c="FROM t.a WHERE id < 6")
    world.cli("run", "alive")
    later = json.loads(world.cli("tick", *BRIEFLY, "--json").stdout)
    assert (later["sent"], later["held_back"]) == (1, "canaries_missing")
    assert sum("to" not in message for message in lossy.messages) == 1


@pytest.mark.parametrize(
    ("repair", "cause"),
    [
        ("topic: t-1, message: {id: {id}}", "without quotes"),
        ("topic: t-1, message: {id: 1}", "should name the row"),
        ('webhook: "https://example.com/secret", message: {id: "{id}"}', "the name of a setting"),
        ('topic: t-1, webhook: URL, message: {id: "{id}"}', "exactly one of"),
    ],
)
def test_a_mistake_in_the_repair_is_named(world, repair, cause):
    declare(world, repair)
    with pytest.raises(Refused, match=cause) as refused:
        _ = world.project
    assert "secret" not in str(refused.value)


def test_a_column_that_the_source_lacks_is_named_before_anything_is_sent(world, lossy):
    declare(world, f'{WEBHOOK}, message: {{id: "{{ids}}"}}')
    world.cli("run", "buro")
    assert "has no column ids" in " ".join(world.cli("doctor").stdout.split())
    assert ("has no column ids" in one_error(world.cli("reprocess", "--publish")), lossy.requests) == (True, [])


def test_the_manuals_example_runs_against_the_demo(world):
    manual = (Path(__file__).parents[2] / "docs" / "tutorials" / "api.md").read_text(encoding="utf-8")
    demo = world.start("demo", "api", "--port", str(free_port()))
    assert any("consistencia status" in line for line in demo.stdout)
    home = world.settings.consistencia_home / "demo-api"
    assert (home / "consistencia.yaml").read_text() in manual
    steps = re.findall(r"(?m)^\$ consistencia (\w[\w -]*?)(?: +# exits (\d))?$", manual)
    ended = [world.cli(*command.split(), CONSISTENCIA_HOME=str(home)) for command, _ in steps]
    assert [one.returncode for one in ended] == [int(code or 0) for _, code in steps] != []
    assert "Closed 40 gaps" in "".join(one.stdout for one in ended)
    demo.send_signal(signal.SIGTERM)


@pytest.mark.slow
def test_a_row_that_the_webhook_refuses_blocks_no_other_and_runs_out_of_attempts(world, lossy):
    declare(world)
    world.cli("run", "buro")
    lossy.fault = lambda request, reply: reply_of({}, 422) if json.loads(request.body) == {"id": 1} else reply
    assert "It refused 1 and took 2" in one_error(world.cli("reprocess", "--publish"))
    for _attempt in range(3):
        world.now += DAY
        world.cli("reprocess", "--publish")
    world.now += DAY
    world.cli("verify")
    assert [states(world)[key] for key in "123"] == ["agotado", "resuelto", "resuelto"]


def test_what_a_failed_route_has_sent_counts_towards_the_limit(world, lossy):
    create(world, c="FROM t.a WHERE id > 4")
    repair = f'{WEBHOOK}, message: {{id: "{{id}}"}}'
    declare(world, others=f"other: {{source: {{table: t.a}}, target: {{table: t.c}}, key: id, repair: {{{repair}}}}}")
    world.cli("run", "buro", "other")
    lossy.on_message = lambda message: None
    lossy.fault = lambda request, reply: reply_of({}, 422) if request is lossy.requests[0] else reply
    assert "Sent 4" in world.cli("reprocess", "--publish", "--canary-wait", "0", "--limit", "4").stdout
    assert len(lossy.messages) == 4


def test_a_value_keeps_its_type_though_the_first_page_has_none_in_its_column(world, api):
    api.collections["/reports"] = [{"id": n, "n": n if n == 9 else None, "ok": n == 9 or None} for n in range(10)]
    create(world, b="SELECT i AS id, NULL::INT AS n, NULL::BOOL AS ok FROM range(9) t(i)")
    declare(world, f'{WEBHOOK}, message: {{n: "{{n}}", ok: "{{ok}}"}}', source(more="look_up: '/reports/{id}'"))
    world.cli("run", "buro")
    world.cli("reprocess", "--publish", "--canary-wait", "0")
    assert api.messages == [{"n": 9, "ok": True}]
