"""Exit 0 means that every row of both sides was judged equal, or is reported as set aside or acknowledged."""

from collections import Counter
from random import Random

from hypothesis import given, settings

from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets_tests.layers.random_records import seeds
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, World

COLUMNS = "id INT64, amount INT64, note STRING, created TIMESTAMP, updated TIMESTAMP, version INT64"
VALUES, WINDOW, SETTLE = ("amount", "note"), 30 * DAY, 2 * HOUR


class Story:
    """Two tables that drift at random, and what someone who knows every row expects of each run."""

    def __init__(self, world, rng):
        self.world, self.rng = world, rng
        self.has_window, self.is_log = rng.random() < 0.7, [rng.random() < 0.4, rng.random() < 0.3]
        sides = [f"table: syntage.side{n}" + ", latest_by: version" * self.is_log[n] for n in (0, 1)]
        window = ", window: {column: created, days: 30}" * self.has_window
        world.declare(f"""
            layers: {{}}
            comparisons:
              copy: {{source: {{{sides[0]}}}, target: {{{sides[1]}}}, key: id, columns: [amount, note],
                updated: updated, settle: 2h{window}}}
        """)
        rows = [self.new_row(number) for number in range(rng.choice([3, 14]))]
        # One row always stays right, since an empty source is no result.
        self.anchor = {**self.new_row(99), "created": world.now - DAY}
        self.sides = [[dict(row) for row in rows] for _ in (0, 1)]
        self.acknowledged, self.first_seen, self.known_missing = set(), {}, set()

    def new_row(self, number):
        now, rng = self.world.now, self.rng
        created = rng.choice([None, now - DAY, now + 99 * DAY, now - 99 * DAY])
        updated = rng.choice([None, now - 3 * DAY, now - 99 * DAY])
        return {"id": number, "amount": 1, "note": "a", "created": created, "updated": updated, "version": 1}

    def drift(self):
        rng = self.rng
        for _ in range(rng.choice([0, 1, 1, 2, 5])):
            if not (rows := rng.choice(self.sides)):
                continue
            row, change = rng.choice(rows), rng.choice(["lose", "spoil", "spoil", "repeat", "tie", "supersede", "key"])
            if change == "lose":
                rows.remove(row)
            elif change == "spoil":
                row |= rng.choice([{"amount": row["amount"] + 1}, {"note": row["note"] + "b"}])
            elif change == "key":
                rows.extend([{**row, "id": None}] * (rng.random() < 0.3))
            else:
                rows.append(row | {"repeat": {}, "tie": {"amount": 7}, "supersede": {"version": 2}}[change])
        # Busy rows of the source, or a copy that stamps every row when it is rebuilt.
        for rows, share in zip(self.sides, (rng.choice([0, 0.4, 1]), rng.choice([0, 1])), strict=True):
            for row in (row for row in rows if rng.random() < share):
                row["updated"] = self.world.now - MINUTE
        for n, rows in enumerate(self.sides):
            self.world.hand.create(f"syntage.side{n}", COLUMNS)
            self.world.hand.insert(f"syntage.side{n}", [self.anchor, *rows])

    def is_asked_for(self, row):
        times, since = (row["created"], row["updated"]), self.world.now - WINDOW
        return not self.has_window or row["created"] is None or any(time and time >= since for time in times)

    def versions(self, n, key):
        """The rows that stand for the key on that side."""
        rows = [row for row in self.sides[n] if row["id"] == key]
        if not (self.is_log[n] and rows):
            return rows
        return [row for row in rows if row["version"] == max(one["version"] for one in rows)]

    def values(self, n, rows):
        values = [tuple(row[name] for name in VALUES) for row in rows]
        return sorted(set(values)) if self.is_log[n] else values

    def faults(self, key):
        """Each with the copy's value. None are looked for if the rows of the key that were asked for match."""
        rows = [self.versions(n, key) for n in (0, 1)]
        asked = [[row for row in rows[n] if self.is_asked_for(row)] for n in (0, 1)]
        seen = [self.values(n, rows[n] if self.is_log[n] and asked[n] else asked[n]) for n in (0, 1)]
        return set() if seen[0] == seen[1] and len(seen[0]) <= 1 else self.faults_at_any_date(key)

    def faults_at_any_date(self, key):
        ours, theirs = (self.values(n, self.versions(n, key)) for n in (0, 1))
        kinds = {"missing": ours and not theirs, "surplus": theirs and not ours}
        faults = {(key, kind, None, None) for kind, holds in kinds.items() if holds}
        if max(len(ours), len(theirs)) > 1:
            faults.add((key, "duplicated", None, len(theirs)))
        elif ours and theirs:
            pairs = zip(VALUES, ours[0], theirs[0], strict=True)
            faults |= {(key, "different", name, found) for name, expected, found in pairs if expected != found}
        return faults

    def is_busy(self, key):
        return any(row["updated"] and row["updated"] >= self.world.now - SETTLE for row in self.versions(0, key))

    def run_and_check(self):
        world = self.world
        keys = {row["id"] for rows in self.sides for row in rows} - {None}
        faults = {fault for key in keys for fault in self.faults(key)}
        self.first_seen = {one: self.first_seen.get(one, world.now) for one in faults if self.is_busy(one[0])}
        lasting = {one[0] for one, since in self.first_seen.items() if world.now - since > SETTLE}
        lasting |= {one[0] for one in faults if one[1] == "missing" and one[0] in self.known_missing}
        pending = {one[0] for one in self.first_seen} - lasting
        judged = {fault[:3] for fault in faults if fault[0] not in pending}

        outcome = world.run("copy")

        counts = outcome.findings.counts
        published = world.table("comparison_differences", f"run_id = '{outcome.summary['run_id']}'")
        found = [(int(row["record_key"]), row["kind"], row["column_name"]) for row in published if row["record_key"]]
        assert (Counter(found), counts.pending) == (Counter(judged), len(pending))
        keyless = 0
        for n, tally in enumerate(counts.coverage.rows.values()):
            asked = [row for row in self.sides[n] if self.is_asked_for(row)]
            assert tally.read == 1 + len(self.sides[n] if self.is_log[n] else asked)
            assert tally.read == tally.judged + sum(tally.set_aside.values())
            assert tally.set_aside.get("no_key", 0) == sum(row["id"] is None for row in asked)
            if not self.is_log[n]:
                assert tally.set_aside.get("pending", 0) == sum(row["id"] in pending for row in asked)
            keyless += tally.set_aside.get("no_key", 0)
        is_all_clear = not (outcome.needs_attention or outcome.findings.doubt)
        if is_all_clear:
            assert (judged - self.acknowledged, keyless) == (set(), 0)
        if not (faults or keyless or outcome.gaps.unacknowledged):
            assert is_all_clear
        self.known_missing |= {key for key, kind, _ in judged if kind == "missing"}
        return judged

    def acknowledge(self, findings):
        if keys := {str(key) for key, *_ in sorted(findings, key=str) if self.rng.random() < 0.9}:
            request = Acknowledgement(sorted(keys), (), None, "known", "on call")
            acknowledge(self.world.systems(), self.world.project, request)
            for key in map(int, keys):
                self.acknowledged |= {fault[:3] for fault in self.faults_at_any_date(key)}


@settings(max_examples=12)
@given(seed=seeds)
def test_an_all_clear_leaves_nothing_out_in_silence(tmp_path_factory, seed):
    with World(tmp_path_factory.mktemp("world")) as world:
        story = Story(world, Random(seed))
        for _ in range(3):
            story.drift()
            story.acknowledge(story.run_and_check())
            world.now += story.rng.choice([HOUR, 3 * HOUR])
