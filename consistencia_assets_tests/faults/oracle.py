"""What differs between the whole of each layer's two sides, and when a gap may close.

It is plain Python with none of the product, and it knows no window. `differences.py` says when a run owes a finding.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from consistencia_assets_tests.layers import definitions
from consistencia_assets_tests.layers.definitions import NEVER, key

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
RFCS = ("AAA010101AA1", "BBB020202BB2", "PEÑ030303CC3", "BIG040404DD4")
# It has an index of its own.
BIG = RFCS[-1]
VALUES = ("status", "total", "currency")
# For each declared comparison, the field of Data that has its source. Its copy's has `_copy` at the end.
COMPARED = {"payments": "payments", "refunds": "refunds", "buro": "reports"}
# The feeds of mail. Only the second has a key.
MAILED = ("waste", "stock")


@dataclass
class Data:
    """What the systems hold. A row is replaced and never changed, so that a shallow copy keeps a state."""

    # Each dict is by id.
    syntage: dict = field(default_factory=dict)
    log: list = field(default_factory=list)
    documents: list = field(default_factory=list)
    # How long the user has said that the index keeps an invoice. None is for ever.
    retention: timedelta | None = None
    model: dict = field(default_factory=dict)
    syntage_items: dict = field(default_factory=dict)
    items: dict = field(default_factory=dict)
    payments: dict = field(default_factory=dict)
    payments_copy: list = field(default_factory=list)
    refunds: dict = field(default_factory=dict)
    refunds_copy: list = field(default_factory=list)
    reports: dict = field(default_factory=dict)
    reports_copy: list = field(default_factory=list)
    orders: dict = field(default_factory=dict)
    # The type of each column of the orders, by its name.
    order_columns: dict = field(default_factory=dict)
    # The feed's live rows, as they were after the last command.
    orders_copy: list = field(default_factory=list)

    def sides(self, layer):
        name = COMPARED.get(layer, layer)
        return getattr(self, name), getattr(self, f"{name}_copy")

    def latest_rows(self):
        return {row["id"]: row for row in sorted(self.log, key=lambda row: (row["load_dts"], row["updatedat"]))}


class Gap(NamedTuple):
    rfc: str
    key: str
    tipo: str


class Record(NamedTuple):
    """What both sides have under one key."""

    rfc: str
    key: str
    # The source's row, if it has one, and the copy's rows.
    truth: dict | None
    copies: list
    # The date of the record itself, such as an invoice's date of issue.
    dated: datetime | None = None
    # When the source wrote it first and last, and when the copy last did.
    created: datetime = NEVER
    written: datetime = NEVER
    copied: datetime = NEVER


class Difference(NamedTuple):
    record: Record
    # Those whose values differ.
    columns: set


def differing(truth, copy, columns=VALUES):
    return {name for name in columns if truth.get(name) != copy.get(name)}


class Oracle:
    """Of one layer."""

    # How long the user has said that a write may take to reach the copy.
    patience = timedelta(0)
    # For how many days back the user has asked to have every record compared. None is all of them.
    days = None
    # Whether a lost write must be found however old its record is.
    follows_writes = False
    # Whether a record that is written before every run must be judged all the same.
    judges_hot_rows = False
    # Whether a result must count an update that is still on its way. It must find it once it is overdue in any case.
    counts_updates_on_their_way = True
    # Whether a loss is persistent from its first day.
    is_urgent = False

    def records(self, data, columns):
        return []

    def compared(self, data, columns):
        """`columns` are those that the invoice layers compare."""
        return columns

    def differences(self, data, columns):
        return self.differences_among(self.records(data, columns), self.compared(data, columns))

    def differences_among(self, records, columns):
        found = {}
        for record in records:
            kinds = {"duplicado": len(record.copies) > 1, "excedente": not record.truth, "faltante": not record.copies}
            found |= {Gap(*record[:2], kind): Difference(record, set()) for kind, holds in kinds.items() if holds}
            if not any(kinds.values()) and (wrong := differing(record.truth, record.copies[0], columns)):
                found[Gap(*record[:2], "diferente")] = Difference(record, wrong)
        return found

    def evidence(self, data, gap, columns, now):
        """The reasons for which the gap may close."""
        raise NotImplementedError

    def is_pruned(self, data, record, now):
        return False

    def tallies(self, data, dates, now):
        """What a result that states these dates must have besides its gaps: anomalies, and counts by RFC."""
        return set(), {}


class Invoices(Oracle):
    days, follows_writes = 90, True


def _logged(data):
    """Each invoice's latest row in the log, and the fields of its Record that the log gives."""
    first = {row["id"]: row["load_dts"] for row in sorted(data.log, key=lambda row: row["load_dts"], reverse=True)}
    return [(row, (row["issuedat"], first[name], row["load_dts"])) for name, row in data.latest_rows().items()]


def _listed(rows, name):
    return [rows[name]] if name in rows else []


class Ingestion(Invoices):
    patience = 3 * HOUR

    def records(self, data, columns):
        by_uuid = definitions.grouped(data.documents, "uuid")
        for row, times in _logged(data):
            copy = self._copy(by_uuid[row["uuid"],], row, columns)
            # An invoice of two clients may be one document, whose values are then those of the client that it names.
            copies = [copy if copy["rfc"] == row["rfc"] else row] if copy else []
            yield Record(key(row["rfc"]), row["uuid"], row, copies, *times, copy["updatedat"] if copy else NEVER)

    def evidence(self, data, gap, columns, now):
        record = next((one for one in self.records(data, columns) if one[:2] == gap[:2]), None)
        if not record:
            return {"eliminado"}
        if record.copies:
            is_wrong = gap.tipo == "diferente" and differing(record.truth, record.copies[0], columns)
            return set() if is_wrong else {"encontrado"}
        return {"vencido"} if self.is_pruned(data, record, now) else set()

    def is_pruned(self, data, record, now):
        return bool(data.retention and not record.copies and record.dated < now - data.retention)

    def tallies(self, data, dates, now):
        retention = data.retention or now - NEVER
        detail, _, anomalies = definitions.ingestion(
            data.log, data.documents, {key(BIG)}, dates, now, dates.writes_since, retention
        )
        names = ("bq_uuid", "elk_count", "presentes", "colision_otro_rfc", "podados")
        return anomalies, {name: {rfc: of_rfc.get(name, 0) for rfc, of_rfc in detail.items()} for name in names}

    def _copy(self, documents, row, columns):
        """Another party's document counts only in the RFC's own index."""
        home = f"invoices-{key(BIG)}" if row["rfc"] == BIG else "invoices"

        def rank(one):
            return one["rfc"] == row["rfc"], one["index"] == home, one["updatedat"], not differing(row, one, columns)

        readable = [one for one in documents if one["index"] in (home, "invoices")]
        return max((one for one in readable if any(rank(one)[:2])), key=rank, default=None)


class Source(Invoices):
    patience, is_urgent = 6 * HOUR, True

    def records(self, data, columns):
        logged = data.latest_rows()
        for name, one in data.syntage.items():
            times = one["issuedat"], one["createdat"], one["updatedat"], logged.get(name, {}).get("load_dts", NEVER)
            yield Record(key(one["rfc"]), name, one, _listed(logged, name), *times)

    def evidence(self, data, gap, columns, now):
        return _evidence(data.syntage, data.latest_rows(), gap, columns)

    def tallies(self, data, dates, now):
        ours, theirs, _, surplus = definitions.source(data.log, data.syntage.values(), dates, now, dates.writes_since)
        return {(*pair, "excedente") for pair in surplus}, {"bq_count": ours, "syntage_count": theirs}


class Transform(Invoices):
    # The model is built in batches, and is right if it has an invoice as the log had it that long ago.
    patience, counts_updates_on_their_way = DAY, False

    def records(self, data, columns):
        for row, times in _logged(data):
            yield Record(key(row["rfc"]), row["id"], row, _listed(data.model, row["id"]), *times)

    def evidence(self, data, gap, columns, now):
        return _evidence(data.latest_rows(), data.model, gap, columns)

    def tallies(self, data, dates, now):
        ids = definitions.transform(data.log, data.model.values(), dates, now, dates.writes_since)
        rfc_of = {name: key(row["rfc"]) for name, row in (data.model | data.latest_rows()).items()}
        anomalies = {(rfc_of[name], name, tipo) for tipo, names in ids.items() if tipo != "faltante" for name in names}
        modelled = Counter(rfc_of[name] for name, row in data.model.items() if row["issuedat"] in dates)
        return anomalies, {"model_count": modelled}


class Items(Oracle):
    patience, is_urgent = 6 * HOUR, True

    def records(self, data, columns):
        for name, item in data.syntage_items.items():
            if item["rfc"] in RFCS:
                yield Record(key(item["rfc"]), name, item, _listed(data.items, name), created=item["createdat"])

    def compared(self, data, columns):
        return ()

    def evidence(self, data, gap, columns, now):
        return _evidence(data.syntage_items, data.items, gap, columns)

    def tallies(self, data, dates, now):
        surplus = data.items.keys() - data.syntage_items.keys()
        counts = {
            "bq_count": Counter(key(item["rfc"]) for item in data.items.values()),
            "syntage_count": Counter(record.rfc for record in self.records(data, ())),
        }
        return {(key(data.items[name]["rfc"]), name, "excedente") for name in surplus}, counts


class Payments(Oracle):
    """The declared comparison of a whole table."""

    layer = "payments"

    def records(self, data, columns):
        truths, copies = data.sides(self.layer)[0], self._copies(data)
        return [Record("", name, truths.get(name), copies[name]) for name in sorted(truths.keys() | copies.keys())]

    def compared(self, data, columns):
        return VALUES

    def evidence(self, data, gap, columns, now):
        truths = data.sides(self.layer)[0]
        truth, copies = truths.get(gap.key), self._copies(data)[gap.key]
        if gap.tipo == "excedente":
            return {"encontrado"} if truth else set() if copies else {"eliminado"}
        if len(copies) > 1 and gap.tipo != "faltante":
            return set()
        if gap.tipo == "duplicado":
            return {"encontrado" if truth and copies else "eliminado"}
        return _evidence(truths, {row["id"]: row for row in copies}, gap, self.compared(data, columns))

    def _copies(self, data):
        copies = defaultdict(list)
        for row in data.sides(self.layer)[1]:
            copies[row["id"]].append(row)
        return copies


class Refunds(Payments):
    """The declared comparison of the last days of a table whose rows change, and whose copy is in PostgreSQL too."""

    layer, patience, days, judges_hot_rows = "refunds", HOUR, 30, True

    def records(self, data, columns):
        for record in super().records(data, columns):
            row = record.truth or record.copies[0]
            written = row["updated_at"] if record.truth else NEVER
            yield record._replace(dated=row["created_at"], created=row["inserted"], written=written)

    def compared(self, data, columns):
        return (*VALUES, "created_at", "updated_at")


class Buro(Payments):
    """The declared comparison of an API, which has a repair."""

    layer = "buro"


class Orders(Payments):
    """The feed of a table. Whatever its run has not mended is a difference."""

    layer = "orders"

    def compared(self, data, columns):
        return tuple(data.order_columns)


def _evidence(source, copies, gap, columns):
    truth, copy = source.get(gap.key), copies.get(gap.key)
    if copy and (gap.tipo == "faltante" or (truth and not differing(truth, copy, columns))):
        return {"encontrado"}
    return set() if truth else {"eliminado"}


_KINDS = (Ingestion, Source, Transform, Items, Payments, Refunds, Buro, Orders)
# A feed of mail mends all that differs from its files, and `mail.py` holds it to what their senders meant.
ORACLES = {kind.__name__.lower(): kind() for kind in _KINDS} | dict.fromkeys(MAILED, Oracle())
