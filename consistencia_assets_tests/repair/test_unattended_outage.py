"""An outage from the loss to a confirmed repair, by `run` and `tick` alone, each in a new and empty home."""

import json
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from consistencia_assets.defs.automation import alert_sensor
from consistencia_assets_tests.support.cron_week import in_a_new_home
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, World, invoice, invoice_of, source_of

# It begins after the first day's runs, and has settled by the second day's.
OUTAGE = NOW + 8 * HOUR
CLIENTS = ("AAA010101AA1", "BBB020202BB2")


@dataclass(frozen=True)
class Outage:
    # Delivered to both sinks beforehand.
    before: list
    # New invoices, or new versions of those before, that reached the log and not the index.
    lost_by_the_index: list = field(default_factory=list)
    # Likewise, those that reached neither.
    lost_by_both: list = field(default_factory=list)


def written(uuid, rfc, days_old, **values):
    """An invoice that was issued so long before the outage, and written during it."""
    times = {"issuedat": OUTAGE - days_old * DAY, "createdat": OUTAGE, "updatedat": OUTAGE, "load_dts": OUTAGE}
    return invoice(uuid, rfc, **{**times, **values})


def cancelled(earlier):
    return {**earlier, "status": "CANCELADO", "updatedat": OUTAGE, "load_dts": OUTAGE}


def a_year_of(rfc):
    return [written(f"{rfc}-{age}", rfc, age) for age in range(1, 365, 30)]


FIVE_MONTHS_AGO = dict.fromkeys(("issuedat", "createdat", "updatedat", "load_dts"), OUTAGE - 150 * DAY)
BEFORE = [invoice(f"old{n}", CLIENTS[n % 2], **(FIVE_MONTHS_AGO if n > 1 else {})) for n in range(6)]
# Four clients arrive with a year of invoices, and invoices in the window and before it are cancelled.
JULY = Outage(
    BEFORE,
    lost_by_the_index=[*a_year_of("NEW010101AA1"), *a_year_of("NEW020202BB2"), *map(cancelled, BEFORE[0:4:2])],
    lost_by_both=[*a_year_of("NEW030303CC3"), *a_year_of("NEW040404DD4"), *map(cancelled, BEFORE[1:4:2])],
)


class Replay:
    def __init__(self, world):
        self.world, self.hook, self.pipeline = world, Webhook(world), world.start_pipeline()
        world.given["alert_urls"] = self.hook.url
        self._told = 0

    def run(self, at):
        """The exit code of that day's layers."""
        self.world.now = NOW + at
        return in_a_new_home(self.world, "run", "ingestion", "source").returncode

    def tick(self, at):
        self.world.now = NOW + at
        return json.loads(in_a_new_home(self.world, "tick", "--json", "--canary-wait", "0.2").stdout)

    def lose(self, outage):
        for lost in (*outage.lost_by_the_index, *outage.lost_by_both):
            if lost["id"] in self.world.known:
                self.world.syntage.delete(lost["id"])
            self.world.issue(lost)
        self.world.log(*outage.lost_by_the_index)

    def new_alerts(self):
        """What each alert since the last call is about: the first word of its title."""
        titles, self._told = self.hook.titles[self._told :], len(self.hook.titles)
        return [title.split()[0].rstrip(":") for title in titles]

    def wrong_at_any_date(self):
        """The ids that the log or the index lacks, or has otherwise than Syntage. It asks the product nothing."""
        world = self.world
        rows = world.hand.execute(f"SELECT * FROM {world.settings.log_table} ORDER BY updatedat")
        logged = {one["id"]: invoice_of(one) for one in rows}
        indexed = {one["id"]: one for one in documents(world)}
        return sorted(
            key
            for key, true in world.syntage.by_id.items()
            if logged.get(key) != true or indexed.get(key) != source_of(world.known[key])
        )


def documents(world):
    return [document.source for index in world.cluster.indices.values() for document in index.documents.values()]


@pytest.mark.slow
def test_an_outage_is_found_repaired_and_confirmed_with_each_alert_sent_once(tmp_path, monkeypatch):
    # The replay moves the product's clock, and this wait is by the machine's.
    monkeypatch.setattr(alert_sensor, "LEFT_TO_A_RUN", timedelta(0))
    outage = JULY
    settings = {"duckdb_path": tmp_path / "warehouse.duckdb", "alert_min": 2, "reprocess_apply": True}
    with World(tmp_path, **settings) as world:
        world.declare("layers: {ingestion: {}, source: {}}")
        world.with_values().deliver(*outage.before)
        replay, lost = Replay(world), [*outage.lost_by_the_index, *outage.lost_by_both]
        pipeline, pipeline.is_on = replay.pipeline, False
        assert (replay.run(3 * HOUR), replay.new_alerts()) == (0, [])

        replay.lose(outage)
        assert replay.wrong_at_any_date() == sorted(one["id"] for one in lost)
        assert (replay.run(DAY + 3 * HOUR), replay.new_alerts()) == (1, ["ingestion", "source"])

        # The gaps of source are due at once. The pipeline is off, so only a canary goes, and only once.
        assert (list(replay.tick(DAY + 4 * HOUR)["errors"]), replay.new_alerts()) == (["reprocess"], ["reprocess"])
        assert (replay.tick(DAY + 5 * HOUR)["held_back"], replay.new_alerts()) == ("canaries_missing", [])
        assert len(pipeline.messages) == 1

        pipeline.start()
        assert replay.tick(DAY + 6 * HOUR)["sent"] == len(outage.lost_by_both) - 1
        assert sorted(replay.new_alerts()) == ["reprocess", "source"]

        # The gaps of ingestion are due once they have been seen on a second day.
        assert (replay.run(2 * DAY + 3 * HOUR), replay.new_alerts()) == (1, ["ingestion"])
        assert replay.tick(2 * DAY + 4 * HOUR)["sent"] == len(outage.lost_by_the_index)
        assert replay.new_alerts() == ["ingestion"]

        assert replay.wrong_at_any_date() == []
        assert sorted(pipeline.sent_ids) == sorted(one["id"] for one in lost)
        assert {gap["evidencia"] for gap in world.table("faltantes_historial")} == {"encontrado"}
        assert (replay.run(3 * DAY + 3 * HOUR), replay.tick(3 * DAY + 4 * HOUR)["due"]) == (0, 0)
        assert (replay.new_alerts(), len(set(replay.hook.titles))) == ([], len(replay.hook.titles))
