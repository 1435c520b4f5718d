"""The days of one seed, and the commands that its faults give."""

import os
from collections import Counter
from random import Random

from consistencia_assets_tests.faults.commands import Command
from consistencia_assets_tests.faults.digesting import Digests
from consistencia_assets_tests.faults.events import LEAVING, Events
from consistencia_assets_tests.faults.kinds import FAULTS
from consistencia_assets_tests.faults.losses import local_date
from consistencia_assets_tests.faults.oracle import DAY, HOUR, RFCS
from consistencia_assets_tests.faults.promises import Promises
from consistencia_assets_tests.faults.report import PREFIXES, open_report
from consistencia_assets_tests.faults.saboteur import Saboteur

# The share of the commands that take none of the shortcuts of shortcuts.py.
_WITHOUT_SHORTCUTS = 0.05
_PASSED_ON = ("PATH", "HOME", "LANG", "PYTHONPATH", "TMPDIR")


class Campaign:
    def __init__(self, world, seed, against=None):
        """`against` is another checkout. Its days have no other damage, so that a failure is the fault's."""
        self.world, self.random, self.against = world, Random(seed), against
        self._compares_digests = seed % 4 != 3
        self.events, self.promises = Events(world, self.random), Promises(world)
        self.losses = self.promises.losses
        # Most faults that fit several layers strike this one, so that its gaps get a history.
        self._favourite = self.random.choice(world.layers)
        # The day's.
        self.layer = None
        # The layers that have had a clean run.
        self.have_run = set()
        # A line for each day and command, and counts by (heading, name).
        self.diary, self.counts = [], Counter()
        # How many alerts the diary has.
        self._noted = 0
        self.events.begin()
        self.promises.notice()

    def faults(self):
        """Shuffled, without end. One that fits many layers comes twice as often."""
        fitting = [fault for fault in FAULTS.values() if set(fault.layers) & set(self.world.layers)]
        deck = [fault for fault in fitting for _ in range(1 + (len(fault.layers) > 4))]
        while True:
            yield from self.random.sample(deck, len(deck))

    def live_a_day(self, fault):
        world, chance = self.world, self.random
        layers = [layer for layer in fault.layers if layer in world.layers]
        self.layer = self._favourite if self._favourite in layers and chance.random() < 0.7 else chance.choice(layers)
        self.diary.append(f"Day {self.counts['days', ''] + 1}: {fault.name}, in {self.layer}")
        # At 09:00 in Mexico City, when every layer's time has passed.
        world.advance(world.now.replace(hour=15, minute=0) + DAY - world.now)
        self.events.a_day_passes()
        if self.layer == "ingestion":
            world.elk.use_up_numbers(60)
        if not self.against:
            self._mend_and_damage()

        fault.strike(self)
        self.run_cleanly()

        world.elk.drop_points_in_time()
        world.elk.adapter.points_in_time.clear()
        self.counts.update([("days", ""), (fault.kind, fault.name), ("layers", self.layer)])

    def _mend_and_damage(self):
        # Often all is mended and one thing goes wrong, since that is when a false exit 0 shows.
        self.events.mend(self.layer, share=self.random.choice([0, 0.5, 1, 1]))
        for _ in range(self.random.choice([0, 0, 1, 1, 2, 5])):
            self.events.damage(self.layer)
        if self.losses.open(self.layer) and self.random.random() < 0.15:
            self.acknowledge(self.some_acknowledgement())

    @property
    def run_arguments(self):
        return ("run", self.layer, *(f"--rfc={rfc}" for rfc in RFCS if self.layer == "items"))

    def prepare(self, *arguments, saboteur=None, digests=None, **settings):
        """By default a run of the day's layer. `settings` are for this command alone."""
        world = self.world
        world.sync()
        world.last_looked_at = world.true_now
        self.promises.notice()
        environment = {name: value for name, value in world.environment().items() if name.lower() in world.given}
        environment |= {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        environment |= {"CONSISTENCIA_NOW": world.now.isoformat(), **world.connections}
        environment |= world.api.settings | settings
        environment |= {"NO_GCE_CHECK": "true", "DAGSTER_DISABLE_TELEMETRY": "1"}
        is_short = self.random.random() >= _WITHOUT_SHORTCUTS
        digests = digests or (Digests() if self._compares_digests else None)
        arguments = arguments or self.run_arguments
        return Command(arguments, environment, world.folder, world.now, is_short, saboteur, digests, self.against)

    def check(self, commands, results, **allowances):
        for command, result in zip(commands, results, strict=True):
            how = "with shortcuts" if command.takes_shortcuts and not command.against else "without shortcuts"
            struck = f", struck at {command.saboteur.at}" if result.was_struck and command.saboteur else ""
            self.diary.append(f"  {command.now:%F %R} {' '.join(command.arguments)} ({how}{struck}): {result.code}")
            ending = f"exit {result.code}" if result.code >= 0 else "killed"
            self.counts.update([("commands", how), ("commands", ending)])
            self.counts["commands", "renewed a kept listing"] += "Renewed the kept listing" in result.output
            self.counts["commands", "compared digests"] += result.compared_digests
        for body in self.world.webhook.bodies[self._noted :]:
            headlines = [paragraph.partition("\n")[0] for paragraph in body.split("\n\n")]
            self.diary.append(f"    alert: {' '.join(headlines)}")
        self._noted = len(self.world.webhook.requests)
        self.promises.check(commands[0].arguments, results, **allowances)
        self.world.advance(HOUR / 6)

    def command(self, *arguments, saboteur=None, digests=None, settings=(), **allowances):
        command = self.prepare(*arguments, saboteur=saboteur, digests=digests, **dict(settings))
        self.check([command], [result := command.run()], **allowances)
        return result

    def run_cleanly(self):
        self.promises.require_a_clean_run(self.layer, result := self.command())
        self.have_run.add(self.layer)
        return result

    def have_a_first_run(self):
        if self.layer not in self.have_run:
            self.run_cleanly()

    def run_or_verify(self):
        """Both look at the open gaps."""
        return self.command("verify") if self.losses.open(self.layer) and self.random.random() < 0.3 else self.command()

    def strike(self, act, give, queries):
        """Calls `give` with a saboteur at one of about so many queries, and at an earlier one if it had fewer."""
        at = self.random.randrange(queries)
        while not give(Saboteur(act, at)).was_struck:
            assert at, "the fault did not strike"
            at //= 2

    def open_a_gap(self):
        """Unless one is open that is still wrong, and not acknowledged."""
        still_wrong = self.promises.repairable()
        if not any(loss.gap[:2] in still_wrong for loss in self.losses.unacknowledged(self.layer)):
            self.events.lose(self.layer)
            self.run_cleanly()

    def repair(self, saboteur=None):
        return self.sending("reprocess", "--publish", "--canary-wait=0.1", f"--layer={self.layer}", saboteur=saboteur)

    def sending(self, *arguments, **options):
        """A command that may send repairs."""
        repairable, before = self.promises.repairable(), self.messages()
        result = self.command(*arguments, **options)
        for old, now in zip(before, self.messages(), strict=True):
            self.promises.sent_only(repairable, now[len(old) :])
        return result

    def messages(self):
        """What each of the two pipelines has been sent so far."""
        return [list(pipeline.messages) for pipeline in (self.world.pipeline, self.world.api)]

    def some_acknowledgement(self):
        """Of one key, of all that is open, or of a client. It may end in a few days."""
        scopes = [{"key": self.random.choice(self.losses.open(self.layer)).gap.key}, {}]
        scopes += [{"rfc": LEAVING.lower()}] * (self.layer in PREFIXES)
        until = local_date(self.world.now) + self.random.choice([0, 2, 5, 300]) * DAY
        return {**self.random.choice(scopes), "until": until}

    def acknowledge(self, what, saboteur=None):
        options = {"key": "{}", "rfc": "--rfc={}", "until": "--until={}", "undo": "--undo"}
        arguments = [options[name].format(value) for name, value in what.items()]
        command = self.prepare("ack", f"--layer={self.layer}", "--reason=Known", *arguments, saboteur=saboteur)
        before, result = self._acknowledgements(), command.run()
        # A killed command has written all of it or none.
        if result.code == 0 or self._acknowledgements() != before:
            self.losses.acknowledge(self.layer, **what)
        assert result.code == 0 or result.was_struck, f"the next run needs help: {result.output}"
        self.check([command], [result], may_alert_again=result.was_struck)
        return result

    def _acknowledgements(self):
        with open_report(self.world) as report:
            return len(report.rows("faltantes_aceptaciones", "secuencia"))
