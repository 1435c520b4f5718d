"""The story of `consistencia demo`: a week with an incident, run through the real jobs.

The two *sinks* are the log and the index, to which the pipeline writes.
"""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

import dagster as dg

from consistencia_assets.core.times import DEFAULT_TIMEZONE, start_of_day
from consistencia_assets.defs.assets.run_config import LayerConfig
from consistencia_assets.defs.commands.launch import Launcher
from consistencia_assets.defs.jobs import repair_jobs as jobs
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.syntage import Invoice
from consistencia_assets.demo.world import END, FIRST_DAY, DemoWorld
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.layers.verify import Verified
from consistencia_assets.tracking.repair.repair import Reprocessed

WEDNESDAY, THURSDAY, FRIDAY, SATURDAY, SUNDAY, MONDAY, TUESDAY = [
    FIRST_DAY + timedelta(days=number) for number in range(7)
]

_CLIENTS = ["GRA010101AA1", "PEÑ020202BB2", "A&C030303CC3", *(f"DEM{number:06}XX1" for number in range(1, 28))]
_LARGEST, _NEW_CLIENT = _CLIENTS[0], "NUE260723DD4"
# An invoice may have been issued this long before Syntage extracts it.
_HISTORY = timedelta(days=80)


class Week:
    """Changes a DemoWorld day by day, and runs the layers and the repairs on it."""

    def __init__(self, home: Path, instance: dg.DagsterInstance) -> None:
        self._instance = instance
        self._world = DemoWorld(home, _at(FIRST_DAY, 0))

    def tell(self) -> Iterator[str]:
        """Runs the week, and yields the lines that tell it. A day's heading is the line that is not indented."""
        world = self._world
        # The largest client has an index of its own.
        world.cluster.create_index(f"invoices-{_LARGEST.lower()}")
        history = self._deliver(self._extract(20_000, _at(FIRST_DAY, -30)))
        yield from self._day(WEDNESDAY, "All is well.")

        new_load = world.issue([_NEW_CLIENT] * 600, _at(THURSDAY, 3), _HISTORY, 0)
        world.write_log(new_load)
        world.write_index(new_load[:250])
        yield from self._day(THURSDAY, "A new client's history is still loading at 04:00.")

        world.write_index(new_load[250:])
        # Syntage has all 200 invoices, and the pipeline loses the first 6.
        self._deliver(world.issue([_CLIENTS[1]] * 200, _at(FRIDAY, -9), _HISTORY, 0)[6:])
        # One invoice is cancelled in Syntage, and neither sink hears of it.
        world.syntage.change(history[-1]._replace(status="CANCELADO", updatedat=_at(FRIDAY, -9)))
        yield from self._day(FRIDAY, "The load is done. A batch lost 6 invoices and a cancellation before both sinks.")

        yield from self._day(SATURDAY, "The index has been down since Friday evening.", index_is_down=True)
        unmodelled = history[:4]
        yield from self._day(
            SUNDAY, "Still down, and a change in dbt drops 4 invoices.", unmodelled, index_is_down=True
        )
        yield from self._day(MONDAY, "The index is back, without the weekend. dbt is mended.")

        # A pass here is one round of repair messages.
        yield from self._repair("First pass", _at(MONDAY, 10))
        yield from self._repair("Second pass", _at(MONDAY, 17))
        yield from self._check_items(history)
        world.write_index([invoice for invoice in history if invoice.rfc == _LARGEST][:3], into="invoices")
        self._deliver(world.issue([_CLIENTS[3]] * 50, _at(TUESDAY, -9), _HISTORY, 0)[5:])
        yield from self._day(TUESDAY, "3 stray copies in the shared index only warn. Another batch lost 5 invoices.")
        yield "Those 5 are yours to repair. In the UI, open Lineage: the layer that is red says how."
        world.now = END
        self._launcher().run_job("check_health")
        world.save()

    def _extract(self, count: int, created: datetime) -> list[Invoice]:
        """Has Syntage extract about `count` invoices at the time `created`. A few large clients get most of them."""
        world = self._world
        sizes = [1 / rank for rank in range(1, len(_CLIENTS) + 1)]
        return world.issue(world.random.choices(_CLIENTS, sizes, k=count), created, _HISTORY, between_clients=0.04)

    def _deliver(self, invoices: list[Invoice]) -> list[Invoice]:
        """Writes the invoices to both sinks, as the pipeline does when all is well, and returns them."""
        self._world.write_log(invoices)
        self._world.write_index(invoices)
        return invoices

    def _day(
        self, day: date, news: str, unmodelled: list[Invoice] | None = None, *, index_is_down: bool = False
    ) -> Iterator[str]:
        """Delivers the evening's invoices, builds the model, and runs each scheduled layer at its time on that day.

        It yields a heading with the `news`, and a line for each layer. dbt leaves the `unmodelled` invoices out of the
        model.
        """
        world = self._world
        extracted = [invoice for hour in (-5, -3, -1) for invoice in self._extract(400, _at(day, hour))]
        world.write_log(extracted)
        world.write_index([] if index_is_down else extracted)
        world.build_model(without=unmodelled or ())
        yield f"{day:%A %d %B}. {news}"
        for layer in LAYERS:
            if layer.schedule:
                world.now = layer.schedule.last_tick_of(day)
                yield self._run(layer.name, LayerConfig())

    def _run(self, name: str, config: LayerConfig) -> str:
        """Runs the layer with that name, and returns a line with its result."""
        [layer] = [layer for layer in LAYERS if layer.name == name]
        findings = self._launcher().run_layer(layer, config).findings
        judged = findings.judged
        # `faltantes` are missing, and `diferentes` have a wrong value. Both are counted inside the window and outside.
        line = f"  {name:<10} {findings.at_any_date('faltantes'):>6,} missing of {judged:,}"
        rfcs = [row["rfc"] for row in findings.worst("faltantes")]
        remarks = [
            (f"all of {rfcs[0]}" if len(rfcs) == 1 else f"in {len(rfcs)} RFCs") if rfcs else "",
            f"{wrong} with a wrong value" if (wrong := findings.at_any_date("diferentes")) else "",
            f"{findings.anomalies} anomalies" if findings.anomalies else "",
        ]
        return ", ".join(filter(None, [line, *remarks]))

    def _repair(self, name: str, at: datetime) -> Iterator[str]:
        """Runs `reprocess` and then `verify` at that time, and yields a line that starts with `name`."""
        self._world.now = at
        passes: list[Reprocessed] = []
        verifications: list[Verified] = []
        self._launcher().run_job("reprocess", jobs.ReprocessConfig(publish=True), passes.append)
        self._launcher().run_job("verify", jobs.VerifyConfig(), verifications.append)
        yield f"  {name}: reprocess sent {passes[0].sent:,}, and verify leaves {verifications[0].open_gaps:,} open."

    def _check_items(self, invoices: list[Invoice]) -> Iterator[str]:
        """Runs `items` for one client twice: with two of its items lost, and after they are loaded again."""
        world, rfc = self._world, _CLIENTS[2]
        items = [
            invoice._replace(id=world.made_up_id()) for invoice in invoices if invoice.rfc == rfc for _ in range(2)
        ]
        for item in items:
            world.syntage.add_item(item)
        world.write_items(items[2:])
        yield self._run("items", LayerConfig(rfcs=[rfc]))
        world.write_items(items[:2])
        yield f"{self._run('items', LayerConfig(rfcs=[rfc]))}, once they are loaded again"

    def _launcher(self) -> Launcher:
        return Launcher(self._instance, Setup(self._world.settings(), Project(), self._world.connect))


def _at(day: date, hour: int) -> datetime:
    """That hour of the day in Mexico City. A negative hour counts back from the day's start."""
    return start_of_day(day, DEFAULT_TIMEZONE) + timedelta(hours=hour)
