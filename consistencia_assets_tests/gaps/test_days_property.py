"""The ledgers store only what changes. A gap's state must equal what a list of every one of its sightings gives."""

import random
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from consistencia_assets.core.run import Run
from consistencia_assets.core.times import DEFAULT_TIMEZONE, local_date
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.tracking.gaps.recording import Observation, gap_inserts
from consistencia_assets.tracking.gaps.schemas import GAP_EVIDENCE, SEEN_GAPS
from consistencia_assets.warehouse.work import WorkArea
from consistencia_assets_tests.support.world import DAY, HOUR, NOW

PERSISTENCE_DAYS, TWO_FURTHER_DAYS = 3, 40 * HOUR
KINDS = ["current"] * 4 + ["repeated"] * 2 + ["backfill", "spot check", "look", "late", "clock ahead", "two homes"]


@dataclass
class Sighting:
    run: Run
    is_of_format_2: bool = False


@dataclass
class Gap:
    rfc: str
    sightings: list[Sighting] = field(default_factory=list)
    is_open: bool = True

    def runs(self, until, *, of_format_2=False):
        chosen = (one.run for one in self.sightings if one.is_of_format_2 or not of_format_2)
        return sorted(run.run_at for run in chosen if run.mode != "look" and run.run_at <= until)

    def persistent_since(self, until):
        runs, of_format_2 = self.runs(until), self.runs(until, of_format_2=True)
        for moment in runs:
            has_lasted = moment in of_format_2 or moment >= runs[0] + TWO_FURTHER_DAYS
            if days(self.runs(moment)) >= PERSISTENCE_DAYS and has_lasted:
                return moment
        return None

    def state(self, now, named_run):
        return {
            "first_seen": min(one.run.run_at for one in self.sightings),
            "last_seen": max(self.runs(now), default=None),
            "last_missed": max(one.run.run_at for one in self.sightings),
            "dias": days(self.runs(now)),
            "persistente": self.persistent_since(now) is not None,
            "persistent_since": self.persistent_since(ALL_TIME.end),
            "is_seen_by_named_run": any(one.run.id == named_run for one in self.sightings),
            "estado": "abierto" if self.is_open else "resuelto",
        }

    def would_change(self, run):
        """Whether a repeated run, or a look, has anything to add."""
        runs = self.runs(run.run_at)
        if run.mode == "look" or not runs:
            return run.mode != "look" or not self.sightings
        return days([*runs, run.run_at]) > days(runs) or runs[-1] < runs[0] + TWO_FURTHER_DAYS <= run.run_at


def days(moments):
    return len({local_date(moment, DEFAULT_TIMEZONE) for moment in moments})


def sighted(key, gap):
    return {"rfc": gap.rfc, "clave": key, "tipo": "faltante", "diagnostico": "gap"}


class Story:
    def __init__(self, world, seed):
        self.world, self.random, self.runs = world, random.Random(seed), []
        self.layer, self.gaps = world.project.named("ingestion"), {}
        world.with_healthy_invoices().run()

    def a_run(self, mode="current", groups=(), run_at=None):
        self.runs.append(
            Run(
                f"run{len(self.runs)}",
                mode,
                ALL_TIME,
                run_at or self.world.now,
                True,
                groups,
                timezone=DEFAULT_TIMEZONE,
            )
        )
        return self.runs[-1]

    def seen_by(self, run):
        """Most of the open gaps in its scope, and a few new ones."""
        share = {"backfill": 0.4, "look": 0.4}.get(run.mode, self.random.choice([1, 0.8]))
        for _ in range(self.random.choice([0, 0, 4])):
            self.gaps[f"key{len(self.gaps)}"] = Gap(self.random.choice("ab"))
        reached = {key: gap for key, gap in self.gaps.items() if gap.is_open and gap.rfc in (run.groups or "ab")}
        return {key: gap for key, gap in reached.items() if self.random.random() < share}

    def under_format_2(self):
        self.gaps = {f"key{n}": Gap("ab"[n % 2]) for n in range(12)}
        for hours in (0, 19, 24):
            self.world.now += hours * HOUR
            run, rows = self.a_run(), []
            for key, gap in self.seen_by(run).items():
                gap.sightings.append(Sighting(run, is_of_format_2=True))
                stamp = {"gap_id": key, "run_id": run.id, "run_at": run.run_at, "origen": "run", "layer": "ingestion"}
                rows.append(sighted(key, gap) | stamp)
            self.world.hand.insert(f"{self.world.settings.report_dataset}.faltantes_avistamientos", rows)

    def step(self, kind):
        """No two runs have the same time, and none falls within minutes of a clock that was ahead."""
        self.world.now += (1 if kind == "hourly" else self.random.choice([1, 3, 9, 24, 49])) * HOUR + timedelta(
            seconds=1
        )
        now = self.world.now
        if kind == "clock ahead":
            self.world.now += self.random.choice([3, 900]) * DAY + HOUR / 2
        runs = {
            "backfill": lambda: [self.a_run("backfill")],
            "spot check": lambda: [self.a_run("backfill", (self.random.choice("ab"),))],
            "look": lambda: [self.a_run("look")],
            "late": lambda: [self.a_run(run_at=now - 2 * DAY)],
            "two homes": lambda: [self.a_run(run_at=now - 10 * HOUR), self.a_run()],
        }.get(kind, lambda: [self.a_run()])()
        # Each home reads the ledgers before either has written.
        systems = self.world.systems()
        prepared = [self._prepare(systems, run, kind) for run in runs]
        for run, (inserts, seen) in zip(runs, prepared, strict=True):
            systems.warehouse.append(run.id, inserts)
            for gap in seen:
                gap.sightings.append(Sighting(run))
        self.world.now = now

    def _prepare(self, systems, run, kind):
        work, gaps, seen = WorkArea(systems.warehouse, run.id), self.layer.gaps(systems), self.seen_by(run)
        open_gaps = gaps.build_open(work, run.groups)
        unseen = [row for row in work.read(open_gaps) if row["clave"] not in seen]
        mended = unseen[:2] if kind in ("current", "look") else []
        for row in mended:
            self.gaps[row["clave"]].is_open = False
        found = work.load_rows(SEEN_GAPS, [sighted(key, gap) for key, gap in seen.items()])
        lookups = work.load_rows(GAP_EVIDENCE, [{"gap_id": row["gap_id"], "evidencia": "encontrado"} for row in mended])
        origin = "look" if kind == "look" else "run"
        inserts = gap_inserts(
            work,
            gaps,
            open_gaps,
            Observation(self.layer.name, run, found, lookups),
            origin,
            is_news=kind not in ("repeated", "look"),
        )
        changed = [gap for gap in seen.values() if gap.would_change(run)]
        return inserts, changed if kind == "look" or (kind == "repeated" and not changed) else seen.values()

    def check_states(self):
        named, now = self.runs[-2].id, self.world.now
        expected = {key: gap.state(now, named) for key, gap in self.gaps.items() if gap.sightings}
        systems = self.world.systems()
        query = self.layer.gaps(systems).states(closed_too=True, named_runs={"ingestion": named})
        states = {
            row["clave"]: row | {"persistente": bool(row["persistente"])} for row in systems.warehouse.rows(query)
        }
        assert {key: {name: row[name] for name in expected[key]} for key, row in states.items()} == expected

    def check_as_of(self, moment):
        found = self.world.investigate(since=NOW - 9 * DAY, until=moment).gaps
        known = {key: gap for key, gap in self.gaps.items() if any(one.run.run_at <= moment for one in gap.sightings)}
        assert dict(zip(found["clave"], found["dias"], strict=True)) == {
            key: days(gap.runs(moment)) for key, gap in known.items()
        }


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
def test_states_equal_those_of_a_list_of_every_sighting(world, seed):
    world.given["persistence_days"] = PERSISTENCE_DAYS
    story = Story(world, seed)
    story.under_format_2()
    for _ in range(2):
        for kind in story.random.sample(KINDS, len(KINDS)):
            story.step(kind)
        for _ in range(4):
            story.step("hourly")
        story.check_states()
    for run in story.runs[4::5]:
        story.check_as_of(min(run.run_at, world.now - HOUR) + HOUR / 5)
