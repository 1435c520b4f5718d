"""The promise that a result is exact: all that it finds is wrong, and all that is wrong is found or accounted for.

It follows each difference between the whole of a layer's sides from when it arose. It never works out what the product
would look at: the dates that were covered, and the counts of what was set aside, are taken from the result itself.
"""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from consistencia_assets_tests.faults.oracle import DAY, ORACLES

# A layer's first run is not expected to find a write that was lost longer ago than this.
_BEFORE_THE_FIRST_RUN = 7 * DAY


class _Onset(NamedTuple):
    # When the difference came to be, and the source's latest write of its record by then.
    noticed: datetime
    written: datetime


class Differences:
    def __init__(self, world, losses):
        self._world, self._losses = world, losses
        # Each is by layer. This one has the onset of each difference that is there now, by its gap.
        self._onsets = defaultdict(dict)
        # For each record, the latest write that reached the copy or that a result told of. A later one is a lost write.
        self._accounted = defaultdict(dict)
        # For each gap that runs have set aside as pending, when the first did, and the copy's rows then.
        self._pending = defaultdict(dict)
        self._first_run = {}

    def notice(self):
        """Before each command, and after it."""
        world = self._world
        for layer in world.layers:
            oracle = ORACLES[layer]
            records = list(oracle.records(world.real, world.columns))
            wrong = oracle.differences_among(records, oracle.compared(world.real, world.columns))
            self._onsets[layer] = {gap: self._onset_of(layer, gap, one) for gap, one in wrong.items()}
            names = {gap[:2] for gap in wrong}
            self._accounted[layer] |= {one[:2]: one.written for one in records if one[:2] not in names}

    def require_exact(self, layer, result, written_meanwhile):
        """Against what the systems answered: a copy that is emptied has lost everything."""
        world, oracle = self._world, ORACLES[layer]
        wrong = oracle.differences(world.answered, world.columns)
        if oracle.days:
            asked = world.now - oracle.days * DAY, world.now - 2 * DAY
            assert all(map(result.dates.__contains__, asked)), f"not exact: {layer} covers only {result.dates}"
        for gap, columns in result.gaps.items():
            assert gap in wrong, f"not exact: {gap} is reported, and is not so"
            assert columns == wrong[gap].columns, f"not exact: {gap} differs in {wrong[gap].columns}, not in {columns}"
            is_excused = gap in result.loading
            assert is_excused <= self._is_new(layer, wrong[gap]), f"not exact: {gap} passes for a load in progress"
            if not is_excused:
                self.require_no_false_alarm(layer, gap, wrong[gap])
        unfound = {gap: one for gap, one in wrong.items() if gap not in result.gaps and gap.rfc not in result.skipped}
        if written_meanwhile:  # What went wrong during this run is owed by the next.
            unfound = {gap: one for gap, one in unfound.items() if gap in self._onsets[layer]}
        reasons = self._require_reasons(layer, result, world.answered, unfound, "not found")
        self._remember(layer, result, wrong, reasons)

    def require_all_clear(self, layer, result, written_meanwhile):
        """After exit 0. Against the truth, whatever a system answered."""
        world, losses = self._world, self._losses
        wrong = {
            gap: one
            for gap, one in ORACLES[layer].differences(world.real, world.columns).items()
            if not (losses.find(layer, gap) or losses.covers_client(layer, gap.rfc))
            and (gap in self._onsets[layer] or not written_meanwhile)
        }
        self._require_reasons(layer, result, world.real, wrong, "exit 0 with something missing or different")

    def require_no_false_alarm(self, layer, gap, difference):
        """A write that is still on its way is no loss, unless its record was known to be lost before."""
        if self._world.now == self._world.true_now and not self._has_a_gap(layer, gap):
            is_new = gap.tipo == "faltante" and self._is_new(layer, difference)
            is_on_its_way = is_new or self._is_an_update_on_its_way(layer, gap, difference)
            assert not is_on_its_way, f"not exact: {gap} is called a loss, and may be on its way"

    def may_be_pending(self, layer, difference):
        return max(difference.record.written, difference.record.copied) >= self._world.now - ORACLES[layer].patience

    def _require_reasons(self, layer, result, data, unfound, promise):
        """Each difference that the run owed must be counted under a reason that is true of it. Gives them by reason."""
        reasons = defaultdict(set)
        for gap, one in unfound.items():
            if self._is_owed(layer, result.dates, gap, one):
                reason = self._reason(layer, data, gap, one)
                assert reason, f"{promise}: {self._describe(layer, gap, one)}"
                reasons[reason].add(gap)
        for reason, gaps in reasons.items():
            told = "; ".join(self._describe(layer, gap, unfound[gap]) for gap in sorted(gaps))
            assert len(gaps) <= result.set_aside[reason], f"{promise}, nor counted as {reason}: {told}"
        return reasons

    def _is_owed(self, layer, dates, gap, difference):
        """A result speaks for the dates that it states. Beyond them, it owes each lost write that has had its time."""
        if difference.record.dated is None or difference.record.dated in dates:
            return ORACLES[layer].counts_updates_on_their_way or not self._is_an_update_on_its_way(
                layer, gap, difference
            )
        if self._is_young(layer, gap, difference) or self._has_a_gap(layer, gap):
            return False
        if difference.record.written >= dates.writes_since:
            return True
        watched_since = self._first_run.get(layer, self._world.true_now) - _BEFORE_THE_FIRST_RUN
        is_watched = ORACLES[layer].follows_writes and self._onset_of(layer, gap, difference).noticed >= watched_since
        return is_watched and self._is_a_lost_write(layer, difference)

    def _reason(self, layer, data, gap, difference):
        oracle, record = ORACLES[layer], difference.record
        if oracle.follows_writes and record.dated is None:
            return "undated"
        if oracle.is_pruned(data, record, self._world.now):
            return "pruned"
        # A missing invoice has been missing since its first write, so later ones are no reason to wait.
        if oracle.follows_writes and gap.tipo == "faltante" and not self._is_new(layer, difference):
            return None
        if not self.may_be_pending(layer, difference):
            return None
        since, copies = self._pending[layer].get(gap, (self._world.now, None))
        is_overdue = copies == record.copies and self._world.now == self._world.true_now > since + oracle.patience
        return None if oracle.judges_hot_rows and is_overdue and not self._has_a_gap(layer, gap) else "pending"

    def _remember(self, layer, result, wrong, reasons):
        world = self._world
        if result.is_complete:
            self._first_run.setdefault(layer, world.true_now)
        for gap in {*result.gaps, *reasons["pruned"], *reasons["undated"]}:
            self._accounted[layer][gap[:2]] = wrong[gap].record.written
        earlier, self._pending[layer] = self._pending[layer], {}
        for gap in reasons["pending"] if world.now == world.true_now else ():
            since, copies = earlier.get(gap, (None, None))
            now = wrong[gap].record.copies
            self._pending[layer][gap] = since if copies == now else world.now, now

    def _onset_of(self, layer, gap, difference):
        """A difference begins anew when a write is lost for a record of which none was lost before."""
        known, written = self._onsets[layer].get(gap), difference.record.written
        if known and (known.written == written or known.written != self._accounted[layer].get(gap[:2])):
            return known
        return _Onset(self._world.true_now, written)

    def _is_young(self, layer, gap, difference):
        """A run whose clock is behind cannot know what time has passed."""
        now = min(self._world.now, self._world.true_now)
        return self._onset_of(layer, gap, difference).written >= now - ORACLES[layer].patience

    def _is_an_update_on_its_way(self, layer, gap, difference):
        is_an_update = gap.tipo == "diferente" and self._is_a_lost_write(layer, difference)
        return is_an_update and self._is_young(layer, gap, difference)

    def _is_new(self, layer, difference):
        patience = ORACLES[layer].patience
        return bool(patience) and difference.record.created >= self._world.now - patience

    def _is_a_lost_write(self, layer, difference):
        return self._accounted[layer].get(difference.record[:2]) != difference.record.written

    def _has_a_gap(self, layer, gap):
        return any(loss.gap[:2] == gap[:2] for loss in self._losses.open(layer))

    def _describe(self, layer, gap, difference):
        record, noticed = difference.record, self._onset_of(layer, gap, difference).noticed
        if not ORACLES[layer].days:
            return f"{gap}, first seen wrong {noticed:%F %R}"
        dated = f"{record.dated:%F}" if record.dated else "NULL"
        return f"{gap}, dated {dated}, last written {record.written:%F %R}, first seen wrong {noticed:%F %R}"
