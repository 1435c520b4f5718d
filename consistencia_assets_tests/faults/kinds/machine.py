"""What befalls a process, its disk, its home and its clock."""

import shutil
from contextlib import ExitStack

import duckdb

from consistencia_assets_tests.faults.commands import PROCESSES
from consistencia_assets_tests.faults.kinds.fault import FEEDS, LAYERS, fault
from consistencia_assets_tests.faults.oracle import DAY, HOUR
from consistencia_assets_tests.faults.saboteur import Saboteur, fill_the_disk, kill

# About as many as a run has.
QUERIES = 40


def kill_at(day, query, **allowances):
    assert day.command(saboteur=Saboteur(kill, query), **allowances).was_struck, "the fault did not strike"


def perhaps_killed(day):
    """Now and then a run is killed before the day's clean one. Another checkout's never is."""
    if day.random.random() < 0.3 and not day.against:
        killed_in_a_run(day)


def lose_the_home(day):
    shutil.rmtree(day.world.given["consistencia_home"])


def run_beside_another_home(day, at, *options):
    """The other run comes between two queries of this one. Returns this one's result."""
    other = day.prepare(*day.run_arguments, *options, CONSISTENCIA_HOME=str(day.world.folder / "another home"))
    results = []
    own = day.prepare(saboteur=Saboteur(lambda: results.append(other.start()()), at))
    results.append(own.run())
    day.check([other, own][-len(results) :], results, may_alert_again=True)
    return results[-1]


@fault(*LAYERS)
def killed_in_a_run(day):
    day.strike(kill, lambda saboteur: day.command(saboteur=saboteur, may_alert_again=True), QUERIES)


@fault(*LAYERS)
def killed_in_the_transaction(day):
    day.events.lose(day.layer)
    before_the_last = "into comparison_runs" if day.layer in FEEDS else "into faltantes_avistamientos"
    kill_at(day, day.random.choice([before_the_last, "into consistencia_ejecuciones"]))


@fault("ingestion", "source", "buro")
def killed_in_a_repair(day):
    day.open_a_gap()
    day.events.mend(day.layer, share=0.3)
    day.strike(kill, day.repair, QUERIES)


@fault(*LAYERS)
def disk_full(day):
    day.strike(fill_the_disk, lambda saboteur: day.command(saboteur=saboteur, may_alert_again=True), QUERIES)


@fault(*LAYERS)
def warehouse_locked(day):
    def run(saboteur):
        command = day.prepare(saboteur=saboteur)
        with holding:
            result = command.run()
        day.check([command], [result])
        return result

    def lock():
        ours, theirs = PROCESSES.Pipe()
        holder = PROCESSES.Process(target=_hold, args=(day.world.hand.path, theirs))
        holder.start()
        holding.callback(holder.join)
        holding.callback(ours.send, "Let go.")
        theirs.close()
        ours.recv()

    holding = ExitStack()
    day.strike(lock, run, QUERIES)


def _hold(path, pipe):
    with duckdb.connect(path):
        pipe.send("Held.")
        pipe.recv()


@fault(*LAYERS)
def two_runs_at_once(day):
    commands = [day.prepare(), day.prepare()]
    results = [wait() for wait in [command.start() for command in commands]]
    day.check(commands, results)
    for result in results:
        day.promises.require_a_clean_run(day.layer, result)


@fault(*LAYERS)
def two_homes_at_once(day):
    day.strike(None, lambda saboteur: run_beside_another_home(day, saboteur.at), QUERIES)


@fault(*LAYERS)
def home_lost(day):
    """After a run that alerted, or that was killed with its row still waiting in the home."""
    day.events.lose(day.layer, 3)
    if day.random.random() < 0.6:
        day.run_cleanly()
    else:
        killed_in_a_run(day)
    lose_the_home(day)


@fault(*LAYERS)
def clock_jumps_ahead(day):
    _with_a_wrong_clock(day, day.random.choice([3 * HOUR, DAY, 3 * DAY, 30 * DAY, 400 * DAY]))


@fault(*LAYERS)
def clock_jumps_back(day):
    _with_a_wrong_clock(day, -day.random.choice([1, 4, 10, 20]) * HOUR)


def _with_a_wrong_clock(day, error):
    day.open_a_gap()
    day.events.damage(day.layer)
    day.world.now += error
    day.run_or_verify()
    day.world.now -= error
    day.events.lose(day.layer, day.random.choice([0, 1, 3]))
