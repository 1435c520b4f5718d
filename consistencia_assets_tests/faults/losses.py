"""The oracle's memory: each loss from the run that found it to its closure, and what is acknowledged."""

from dataclasses import dataclass, field
from datetime import datetime, time, timedelta, timezone

from consistencia_assets_tests.faults.oracle import DAY, ORACLES, Gap
from consistencia_assets_tests.layers.definitions import FOR_EVER, NEVER

MEXICO_CITY = timezone(timedelta(hours=-6))


def local_date(moment):
    return moment.astimezone(MEXICO_CITY).date()


@dataclass(eq=False)
class Loss:
    layer: str
    gap: Gap
    # Those that differed when it was last found, and at any time.
    columns: set
    all_columns: set
    is_loading: bool = True
    # When runs saw it.
    times: set = field(default_factory=set, repr=False)
    acknowledged_until: datetime = field(default=NEVER, repr=False)
    # A closure for age counts only once its time has come.
    expired_at: datetime = field(default=FOR_EVER, repr=False)

    @property
    def is_persistent(self):
        first, last = min(self.times, default=FOR_EVER), max(self.times, default=FOR_EVER)
        has_lasted = local_date(first) != local_date(last) and last - first >= timedelta(hours=20)
        return has_lasted or (ORACLES[self.layer].is_urgent and not self.is_loading)


class Losses:
    def __init__(self, world):
        self._world, self._losses = world, []
        # Until when each (layer, rfc) is acknowledged.
        self._clients = {}

    def open(self, layer=None):
        now = self._world.now + timedelta(minutes=5)
        return [loss for loss in self._losses if layer in (None, loss.layer) and loss.expired_at > now]

    def unacknowledged(self, layer=None):
        return [loss for loss in self.open(layer) if not self.is_acknowledged(loss)]

    def is_acknowledged(self, loss):
        return loss.acknowledged_until > self._world.now or self.covers_client(loss.layer, loss.gap.rfc)

    def covers_client(self, layer, rfc):
        return self._clients.get((layer, rfc), NEVER) > self._world.now

    def find(self, layer, gap):
        return next((loss for loss in self.open(layer) if loss.gap == gap), None)

    def sight(self, layer, result):
        """After a published run, whose findings have been checked."""
        known = {loss.gap: loss for loss in self.open(layer)}
        for gap, columns in result.gaps.items():
            if not (loss := known.get(gap)):
                self._losses.append(loss := Loss(layer, gap, columns, columns))
            if columns - loss.all_columns:
                loss.acknowledged_until = NEVER
            loss.columns, loss.all_columns = columns, loss.all_columns | columns
            loss.is_loading &= gap in result.loading
        for loss in self.open(layer):
            loss.times.add(self._world.now)

    def open_by_a_look(self, layer, gap, columns):
        if not self.find(layer, gap):
            self._losses.append(Loss(layer, gap, columns, columns, is_loading=False))

    def close(self, loss, evidence):
        if evidence == "vencido":
            loss.expired_at = self._world.now
        else:
            self._losses.remove(loss)

    def acknowledge(self, layer, *, key=None, rfc=None, until=None, undo=False):
        """As `ack` does: a key's losses, a client's, or with neither, all that are open."""
        end = NEVER if undo else datetime.combine(until + DAY, time(), MEXICO_CITY) if until else FOR_EVER
        if rfc:
            self._clients[layer, rfc] = end
        for loss in () if rfc else self.open(layer):
            if key in (None, loss.gap.key):
                loss.acknowledged_until = end
