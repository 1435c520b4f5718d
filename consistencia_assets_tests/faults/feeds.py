"""The promises about a feed's copy of a table, which hold after every command however it ended."""

import re
from collections import defaultdict

from consistencia_assets_tests.faults.oracle import Gap

# From this many rows on, the user wants to hear of a deletion before the copy has it.
LARGE_DELETION = 100
COLUMNS_CHANGED = "columns have changed"


class OrdersCopy:
    def __init__(self, world, losses):
        self._world, self._losses = world, losses
        # The copy's rows by id, with those that are marked as deleted.
        self._rows = {}
        # By id, each version that the source has had of a row.
        self._versions = defaultdict(list)
        # Patterns of what alerts must say by the next clean run, and how many messages had come by the last one.
        self._news, self._heard = [], 0
        # How many commands since then may have sent a message without recording it.
        self.chances_to_repeat = 0

    def notice(self):
        """Before each command, and after it."""
        for name, order in self._world.answered.orders.items():
            if (version := self._stored(order)) not in self._versions[name]:
                self._versions[name].append(version)

    def require_whole(self, report, written_meanwhile):
        """It also gives the oracle the copy's live rows."""
        world, before, rows = self._world, self._rows, report.rows("orders", dataset="raw")
        self._rows = copy = {row["id"]: row for row in rows}
        world.real.orders_copy = [row for row in rows if not row["_deleted_at"]]
        assert len(copy) == len(rows), "not whole: the feed's copy has a key twice"
        assert before.keys() <= copy.keys(), "not whole: the feed's copy has lost a row"
        self.notice()
        for name, row in copy.items():
            values = {column: value for column, value in row.items() if value is not None and column[0] != "_"}
            assert values in self._versions[name], f"invented: the source never had the row {values}"
        latest = max(filter(None, (row["updated_at"] for row in before.values())), default=None)
        new = [row for row in world.answered.orders.values() if not latest or (row["updated_at"] or latest) > latest]
        assert written_meanwhile or len({self._is_copied(row) for row in new}) <= 1, "not whole: half a load"
        marked = {name for name, row in copy.items() if row["_deleted_at"]}
        assert not marked & world.real.orders.keys(), "closed without evidence: a live row is marked as deleted"
        deleted = [Gap("", name, "excedente") for name in marked if not before.get(name, {}).get("_deleted_at")]
        unannounced = [gap for gap in deleted if not self._losses.find("orders", gap)]
        assert len(unannounced) < LARGE_DELETION, f"not alerted: {len(unannounced)} rows were deleted with no warning"

    def expect_an_alert(self, pattern):
        self._news.append(pattern)

    def require_all_told(self):
        """After a clean run."""
        bodies = self._world.webhook.bodies[self._heard :]
        for pattern in self._news:
            told = any(re.search(rf"orders: .*{pattern}", body, re.DOTALL) for body in bodies)
            assert told, f"not alerted: no message about orders says {pattern}"
        changes = sum(COLUMNS_CHANGED in pattern for pattern in self._news) * (1 + self.chances_to_repeat)
        assert sum(COLUMNS_CHANGED in body for body in bodies) <= changes, "alerted twice, or of nothing: the columns"
        self._news, self._heard, self.chances_to_repeat = [], self._heard + len(bodies), 0

    def _stored(self, order):
        """The values that the source's table has of it, but for the NULLs."""
        return {name: order[name] for name in self._world.real.order_columns if order.get(name) is not None}

    def _is_copied(self, order):
        row = self._rows.get(order["id"])
        return bool(row) and not row["_deleted_at"] and self._stored(row) == self._stored(order)
