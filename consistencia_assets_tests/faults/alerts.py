"""The promise that each loss is alerted, once, held against what the webhook has received."""

import re
from collections import Counter, defaultdict

from consistencia_assets_tests.faults.oracle import DAY
from consistencia_assets_tests.faults.world import ALERT_MIN

_ABOUT_LOSSES = re.compile(r"^(\w+): (\d+) (more persistent gap|new gap)", re.MULTILINE)
_REMINDER = re.compile(r"^(\w+): \d+ gaps? still open", re.MULTILINE)
# ALERT_REMIND_DAYS, and a day for a message that a webhook which was down took late.
_LONGEST_SILENCE = 8 * DAY


class Alerts:
    """A message counts its losses and names none, so each count is set against those that are waiting to be told."""

    def __init__(self, world, losses):
        self._world, self._losses, self._heard = world, losses, 0
        # The losses that are persistent and not acknowledged, those of them not yet told, and any ever acknowledged.
        self._alarming, self._untold, self._acknowledged = set(), [], set()
        # By layer, how many persistent losses the messages may still count.
        self._allowed = Counter()
        # By layer, the losses that could make up a mass loss, as they were after each command since its last clean run.
        self._masses = defaultdict(list)
        # The losses that were told as part of a mass loss, and those that may or may not be counted in another.
        self._told_in_a_mass, self._in_doubt = set(), set()
        # By layer, when a message last told of its losses.
        self._last_heard = {}
        self.told = 0

    def hear(self, may_come_again):
        """`may_come_again`: the command could not record what it said, or another home spoke at the same moment."""
        self._take_stock()
        bodies = self._world.webhook.bodies[self._heard :]
        self._heard += len(bodies)
        for layer, size, what in _ABOUT_LOSSES.findall("\n".join(bodies)):
            self.told += 1
            hear_of = self._hear_of_a_mass_loss if what == "new gap" else self._hear_of_persistent_losses
            hear_of(layer, int(size), may_come_again)
            self._last_heard[layer] = self._world.now
        self._last_heard |= dict.fromkeys(_REMINDER.findall("\n".join(bodies)), self._world.now)

    def require_all_told(self, layer):
        untold = [loss for loss in self._untold if loss.layer == layer]
        assert not untold, f"not alerted: {untold}"
        new = self._new_losses(layer) - self._told_in_a_mass - self._in_doubt
        assert len(new) < ALERT_MIN, f"not alerted: {new}"
        self._allowed[layer], self._masses[layer] = 0, []
        # A clock that was ahead may have dated the last message in the future.
        self._last_heard[layer] = last = min(self._last_heard.get(layer, self._world.now), self._world.now)
        if any(loss.layer == layer and loss in self._alarming for loss in self._losses.open()):
            assert self._world.now - last < _LONGEST_SILENCE, f"not alerted: no reminder in {layer} since {last}"

    def _new_losses(self, layer):
        return {loss for loss in self._losses.unacknowledged(layer) if not (loss.is_loading or loss.is_persistent)}

    def _take_stock(self):
        """A loss is news when it becomes persistent, and again when an acknowledgement of it ends."""
        still_open = self._losses.open()
        for loss in still_open:
            if self._losses.is_acknowledged(loss):
                self._acknowledged.add(loss)
                self._alarming.discard(loss)
                self._told_in_a_mass.discard(loss)
                self._in_doubt.add(loss)
            elif loss.is_persistent and loss not in self._alarming:
                self._alarming.add(loss)
                self._untold.append(loss)
                self._allowed[loss.layer] += 1
        self._untold = [loss for loss in self._untold if loss in self._alarming and loss in still_open]
        for layer in {loss.layer for loss in still_open}:
            self._masses[layer].append(self._new_losses(layer))

    def _hear_of_a_mass_loss(self, layer, size, may_come_again):
        """The message may have been written after any of those commands, since a delivery can be late."""
        untold = (mass - self._told_in_a_mass for mass in self._masses[layer])
        fitting = [one for one in untold if max(ALERT_MIN, len(one - self._in_doubt)) <= size <= len(one)]
        assert fitting, f"alerted twice, or of nothing: {size} new in {layer}"
        # Losses that have been acknowledged since may fit the count too, and the message is hardly about those.
        mass = max(fitting, key=lambda one: len(one - self._in_doubt))
        (self._in_doubt if may_come_again else self._told_in_a_mass).update(mass)

    def _hear_of_persistent_losses(self, layer, size, may_come_again):
        assert size <= self._allowed[layer], f"alerted twice, or of nothing: {size} persistent in {layer}"
        if not may_come_again:
            self._allowed[layer] -= size
        own = [loss for loss in self._untold if loss.layer == layer]
        # Any message is the reminder for all whose acknowledgement has ended. The others must each be counted.
        left = [loss for loss in own if loss not in self._acknowledged][size:]
        self._untold = [loss for loss in self._untold if loss not in own or loss in left]
