"""What each layer should find, and when a gap may close: plain Python, from the manual, with none of the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from consistencia_assets_tests.layers import definitions
from consistencia_assets_tests.layers.definitions import key

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
RFCS = ("AAA010101AA1", "BBB020202BB2", "PEÑ030303CC3", "BIG040404DD4")
# It has an index of its own.
BIG = RFCS[-1]
VALUES = ("status", "total", "currency")
RETENTION = 90 * DAY
# For each declared comparison, the field of Data that has its source. Its copy's has `_copy` at the end.
COMPARED = {"payments": "payments", "buro": "reports"}


@dataclass
class Data:
    """What the systems hold. A row is replaced and never changed, so that a shallow copy keeps a state."""

    # Each dict is by id.
    syntage: dict = field(default_factory=dict)
    log: list = field(default_factory=list)
    documents: list = field(default_factory=list)
    model: dict = field(default_factory=dict)
    syntage_items: dict = field(default_factory=dict)
    items: dict = field(default_factory=dict)
    payments: dict = field(default_factory=dict)
    payments_copy: list = field(default_factory=list)
    reports: dict = field(default_factory=dict)
    reports_copy: list = field(default_factory=list)
    orders: dict = field(default_factory=dict)

    def sides(self, comparison):
        return getattr(self, COMPARED[comparison]), getattr(self, f"{COMPARED[comparison]}_copy")

    def latest_rows(self):
        return {row["id"]: row for row in sorted(self.log, key=lambda row: (row["load_dts"], row["updatedat"]))}


class Gap(NamedTuple):
    rfc: str
    key: str
    tipo: str


@dataclass
class Findings:
    # For each gap, the columns that differ.
    gaps: dict = field(default_factory=dict)
    # The gaps that a load in progress may explain.
    loading: set = field(default_factory=set)
    # Of (rfc, key, tipo).
    anomalies: set = field(default_factory=set)
    # By column of the detail, and then by RFC.
    counts: dict = field(default_factory=dict)

    def add_missing(self, diagnoses):
        for pair, diagnosis in diagnoses.items():
            self.gaps[Gap(*pair, "faltante")] = set()
            if diagnosis != "gap":
                self.loading.add(Gap(*pair, "faltante"))

    def add_if_different(self, rfc, name, truth, copy, columns):
        if wrong := differing(truth, copy, columns):
            self.gaps[Gap(key(rfc) or "", name, "diferente")] = wrong


@dataclass(frozen=True)
class Window:
    lower: object
    end: object

    def __contains__(self, moment):
        return self.lower <= moment < self.end


def window_at(now, utc_hours, buffer):
    tick = now.replace(hour=0, minute=0, second=0) + utc_hours * HOUR
    end = (tick if tick <= now else tick - DAY) - buffer
    return Window(end - 90 * DAY, end)


def differing(truth, copy, columns=VALUES):
    return {name for name in columns if truth[name] != copy[name]}


def is_settling(changed, now, buffer):
    return now - buffer <= changed <= now + DAY


class Oracle:
    """Of one layer. `evidence` gives the reasons for which a gap may close.

    `findings` covers the window, and the invoices of other dates that were written `since` then.
    """

    # How long a write may take to reach the copy. None for a layer that has no window by date of issue.
    buffer = None

    # Whether a loss is persistent from its first day.
    is_urgent = False

    def wrong_on_arrival(self, data, gap, columns, now):
        """Of a missing invoice that is there now: the columns that differ, and whether that has settled."""
        return set(), True

    def may_close(self, data, gap, columns, now):
        """A missing invoice that arrives with a difference keeps its gap until the difference has settled."""
        wrong, has_settled = self.wrong_on_arrival(data, gap, columns, now)
        return gap.tipo != "faltante" or not wrong or has_settled


class Ingestion(Oracle):
    buffer = 3 * HOUR

    def findings(self, data, now, columns, since):
        window = window_at(now, 10, 3 * HOUR)
        detail, missing, anomalies = definitions.ingestion(data.log, data.documents, {key(BIG)}, window, now, since)
        found = Findings(anomalies=anomalies)
        found.add_missing(missing)
        for name in ("bq_uuid", "elk_count", "presentes", "colision_otro_rfc", "podados"):
            found.counts[name] = Counter({rfc: of_rfc.get(name, 0) for rfc, of_rfc in detail.items()})
        for row in data.latest_rows().values():
            copy = self._copy(data, row, columns)
            is_due = (row["issuedat"] in window or row["load_dts"] >= since) and row["load_dts"] < now - 3 * HOUR
            if is_due and copy and copy["rfc"] == row["rfc"] and not is_settling(copy["updatedat"], now, 3 * HOUR):
                found.add_if_different(row["rfc"], row["uuid"], row, copy, columns)
        return found

    def evidence(self, data, gap, columns, now):
        rows = [row for row in data.latest_rows().values() if (key(row["rfc"]), row["uuid"]) == gap[:2]]
        if not rows:
            return {"eliminado"}
        if copy := self._copy(data, rows[0], columns):
            return set() if gap.tipo == "diferente" and differing(rows[0], copy, columns) else {"encontrado"}
        return {"vencido"} if rows[0]["issuedat"] < now - RETENTION else set()

    def wrong_on_arrival(self, data, gap, columns, now):
        for row in data.latest_rows().values():
            copy = (key(row["rfc"]), row["uuid"]) == gap[:2] and self._copy(data, row, columns)
            if copy and copy["rfc"] == row["rfc"]:
                has_settled = row["load_dts"] < now - 3 * HOUR and not is_settling(copy["updatedat"], now, 3 * HOUR)
                return differing(row, copy, columns), has_settled
        return set(), True

    def _copy(self, data, row, columns):
        """Another party's document counts only in the RFC's own index."""
        home = f"invoices-{key(BIG)}" if row["rfc"] == BIG else "invoices"

        def rank(one):
            return one["rfc"] == row["rfc"], one["index"] == home, one["updatedat"], not differing(row, one, columns)

        documents = [one for one in data.documents if one["uuid"] == row["uuid"] and one["index"] in (home, "invoices")]
        return max((one for one in documents if any(rank(one)[:2])), key=rank, default=None)


class Source(Oracle):
    is_urgent = True
    buffer = 6 * HOUR

    def findings(self, data, now, columns, since):
        window, logged = window_at(now, 12.5, 6 * HOUR), data.latest_rows()
        ours, theirs, missing, surplus = definitions.source(data.log, data.syntage.values(), window, now, since)
        owed = definitions.owed_by_syntage(data.log, data.syntage.values(), window, now, since)
        found = Findings(anomalies={(*pair, "excedente") for pair in surplus})
        found.counts = {"bq_count": ours, "syntage_count": theirs}
        found.add_missing(missing)
        for invoice in data.syntage.values():
            row = logged.get(invoice["id"])
            is_judged = invoice in owed or (invoice["issuedat"] in window and row and row["load_dts"] < now - 6 * HOUR)
            if is_judged and row and not is_settling(invoice["updatedat"], now, 6 * HOUR):
                found.add_if_different(row["rfc"], row["id"], invoice, row, columns)
        return found

    def is_written_later(self, data, gap, now):
        """Whether the gap's invoice is outside the window, and Syntage wrote it after `now`."""
        invoice = data.syntage[gap.key]
        return invoice["issuedat"] not in window_at(now, 12.5, 6 * HOUR) and (invoice["updatedat"] or now) > now

    def evidence(self, data, gap, columns, now):
        return _evidence(data.syntage, data.latest_rows(), gap, columns)

    def wrong_on_arrival(self, data, gap, columns, now):
        invoice, row = data.syntage.get(gap.key), data.latest_rows().get(gap.key)
        if not (invoice and row):
            return set(), True
        changed = row["load_dts"] if row["issuedat"] in window_at(now, 12.5, 6 * HOUR) else row["updatedat"]
        has_settled = changed < now - 6 * HOUR and not is_settling(invoice["updatedat"], now, 6 * HOUR)
        return differing(invoice, row, columns), has_settled


class Transform(Oracle):
    buffer = DAY

    def findings(self, data, now, columns, since):
        window, logged = window_at(now, 14, 3 * HOUR), data.latest_rows()
        ids = definitions.transform(data.log, data.model.values(), window, now, since)
        rfc_of = {name: key(row["rfc"]) for name, row in (data.model | logged).items()}
        found = Findings()
        found.add_missing({(rfc_of[name], name): "gap" for name in ids.pop("faltante", ())})
        found.anomalies = {(rfc_of[name], name, tipo) for tipo, names in ids.items() for name in names}
        found.counts["model_count"] = Counter(
            rfc_of[name] for name, row in data.model.items() if row["issuedat"] in window
        )
        for name, row in logged.items():
            if (
                name in data.model
                and (row["issuedat"] in window or row["load_dts"] >= since)
                and row["load_dts"] < now - DAY
            ):
                found.add_if_different(row["rfc"], name, row, data.model[name], columns)
        return found

    def evidence(self, data, gap, columns, now):
        return _evidence(data.latest_rows(), data.model, gap, columns)

    def wrong_on_arrival(self, data, gap, columns, now):
        row, copy = data.latest_rows().get(gap.key), data.model.get(gap.key)
        return (differing(row, copy, columns), row["load_dts"] < now - DAY) if row and copy else (set(), True)


class Items(Oracle):
    is_urgent = True

    def findings(self, data, now, columns, since):
        found = Findings()
        listed = {name: item for name, item in data.syntage_items.items() if item["rfc"] in RFCS}
        for name, item in listed.items():
            if name not in data.items:
                is_new = item["createdat"] >= now - 6 * HOUR
                found.add_missing({(key(item["rfc"]), name): "backfill_probable" if is_new else "gap"})
        surplus = data.items.keys() - data.syntage_items.keys()
        found.anomalies = {(key(data.items[name]["rfc"]), name, "excedente") for name in surplus}
        for count, items in (("bq_count", data.items), ("syntage_count", listed)):
            found.counts[count] = Counter(key(item["rfc"]) for item in items.values())
        return found

    def evidence(self, data, gap, columns, now):
        return _evidence(data.syntage_items, data.items, gap, columns)


class Payments(Oracle):
    """The declared comparison of a table."""

    layer = "payments"

    def findings(self, data, now, columns, since):
        found, truths, copies = Findings(), data.sides(self.layer)[0], self._copies(data)
        for name in truths.keys() | copies.keys():
            if len(copies[name]) > 1:
                found.gaps[Gap("", name, "duplicado")] = set()
            if name not in truths:
                found.gaps[Gap("", name, "excedente")] = set()
            elif not copies[name]:
                found.gaps[Gap("", name, "faltante")] = set()
            elif len(copies[name]) == 1:
                found.add_if_different("", name, truths[name], copies[name][0], VALUES)
        return found

    def evidence(self, data, gap, columns, now):
        truths = data.sides(self.layer)[0]
        truth, copies = truths.get(gap.key), self._copies(data)[gap.key]
        if gap.tipo == "excedente":
            return {"encontrado"} if truth else set() if copies else {"eliminado"}
        if len(copies) > 1 and gap.tipo != "faltante":
            return set()
        if gap.tipo == "duplicado":
            return {"encontrado" if truth and copies else "eliminado"}
        return _evidence(truths, {row["id"]: row for row in copies}, gap, VALUES)

    def _copies(self, data):
        copies = defaultdict(list)
        for row in data.sides(self.layer)[1]:
            copies[row["id"]].append(row)
        return copies


class Buro(Payments):
    """The declared comparison of an API, which has a repair."""

    layer = "buro"


class Orders(Oracle):
    """The feed, which mends all that it finds."""

    def findings(self, data, now, columns, since):
        return Findings()


def _evidence(source, copies, gap, columns):
    truth, copy = source.get(gap.key), copies.get(gap.key)
    if copy and (gap.tipo == "faltante" or (truth and not differing(truth, copy, columns))):
        return {"encontrado"}
    return set() if truth else {"eliminado"}


ORACLES = {kind.__name__.lower(): kind() for kind in (Ingestion, Source, Transform, Items, Payments, Buro, Orders)}
