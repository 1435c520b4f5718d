"""The contract's definitions in plain Python, written without regard to speed or to the SQL."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from consistencia_assets_tests.support.world import DAY, HOUR

NEVER, FOR_EVER = (moment.replace(tzinfo=UTC) for moment in (datetime.min, datetime.max))  # noqa: DTZ901
OUTSIDE = "fuera_de_ventana"


def key(spelt):
    return (spelt or "").strip().lower() or None


def comparable(record):
    return key(record["uuid"]) and key(record["rfc"])


def latest(rows, *order):
    return max(rows, key=lambda row: [row[name] or NEVER for name in order])


def grouped(records, *names):
    groups = defaultdict(list)
    for record in records:
        groups[tuple(key(record[name]) for name in names)].append(record)
    return groups


def older(one, other):
    return bool(one and other) and one.replace(microsecond=0) < other.replace(microsecond=0)


def is_recent(rows, window, since, settled):
    """Whether an invoice outside the window is owed a verdict. One that is newer than the window may be on its way."""
    written = [row for row in rows if row["issuedat"] and (row["load_dts"] or NEVER) >= since]
    return any(row["issuedat"] < window.lower or row["load_dts"] < settled for row in written)


def ingestion(log, documents, dedicated_rfcs, window, run_at, since=FOR_EVER, retention=90 * DAY):
    """The detail's counts that are not zero, the missing pairs with their diagnoses, and the anomalies.

    `since` is when the writes begin that the run must cover outside the window.
    """
    detail, missing, anomalies = defaultdict(Counter), {}, set()
    log, documents = list(filter(comparable, log)), list(filter(comparable, documents))
    by_uuid = grouped(documents, "uuid")

    def anomaly(rfc, uuid, kind, count):
        detail[rfc][count] += 1
        anomalies.add((rfc, uuid, kind))

    for (uuid, rfc), rows in grouped([row for row in log if row["issuedat"]], "uuid", "rfc").items():
        last = latest(rows, "load_dts", "issuedat", "updatedat")
        is_outside = last["issuedat"] not in window
        if is_outside and not is_recent(rows, window, since, run_at - 3 * HOUR):
            continue
        where = f"_{OUTSIDE}" if is_outside else ""
        detail[rfc][OUTSIDE if is_outside else "bq_uuid"] += 1
        anywhere = by_uuid[uuid,]
        home = f"invoices-{rfc}" if rfc in dedicated_rfcs else "invoices"
        at_home = any(document["index"] == home for document in anywhere)
        # Nobody reads an RFC's invoices in another RFC's index.
        own = [one for one in anywhere if key(one["rfc"]) == rfc and one["index"] in (home, "invoices")]
        if own:
            detail[rfc]["presentes"] += not is_outside
            settled = (last["load_dts"] or NEVER) < run_at - 3 * HOUR
            if settled and older(latest(own, "updatedat")["updatedat"], last["updatedat"]):
                anomaly(rfc, uuid, "desactualizado", f"desactualizados{where}")
        elif at_home:
            detail[rfc]["colision_otro_rfc"] += not is_outside
        elif last["issuedat"] < run_at - retention:
            detail[rfc][f"podados{where}"] += 1
        else:
            detail[rfc][f"faltantes{where}"] += 1
            first = min((row["load_dts"] for row in rows if row["load_dts"]), default=NEVER)
            missing[rfc, uuid] = "backfill_probable" if first >= run_at - 3 * HOUR else "gap"
        if own and not at_home:
            anomaly(rfc, uuid, "indice_incorrecto", f"indice_incorrecto{where}")

    logged = grouped(log, "uuid", "rfc")
    in_window = [document for document in documents if document["issuedat"] and document["issuedat"] in window]
    for (uuid, rfc), copies in grouped(in_window, "uuid", "rfc").items():
        detail[rfc]["elk_count"] += len(copies)
        if (uuid, rfc) not in logged:
            anomaly(rfc, uuid, "excedente", "excedente")
        if len(copies) > 1:
            anomaly(rfc, uuid, "duplicado", "duplicados")
    return {rfc: dict(+tally) for rfc, tally in detail.items()}, missing, anomalies


def owed_by_syntage(log, invoices, window, run_at, since):
    """The invoices outside the window that the source layer must judge."""
    clients = {key(row["rfc"]) for row in log}

    def is_owed(one):
        is_new = key(one["rfc"]) not in clients or max(one["createdat"], one["updatedat"] or NEVER) >= since
        return is_new and (one["issuedat"] < window.lower or one["createdat"] < run_at - 6 * HOUR)

    return [one for one in invoices if one["issuedat"] not in window and is_owed(one)]


def source(log, invoices, window, run_at, since):
    """For each RFC its two counts of the window; the missing ids with their diagnoses; and the surplus ids."""
    outside = {(key(one["rfc"]), key(one["id"])): one for one in owed_by_syntage(log, invoices, window, run_at, since)}
    log = [row for row in log if comparable(row) and key(row["id"])]
    logged = {
        (rfc, invoice_id)
        for (rfc, invoice_id), rows in grouped([row for row in log if row["issuedat"]], "rfc", "id").items()
        if latest(rows, "load_dts", "issuedat", "updatedat")["issuedat"] in window
    }
    listed = {(key(one["rfc"]), key(one["id"])): one for one in invoices if one["issuedat"] in window}
    missing = {
        pair: "backfill_probable" if invoice["createdat"] >= run_at - 6 * HOUR else "gap"
        for pair, invoice in (listed | outside).items()
        if pair[1] not in {key(row["id"]) for row in log}
    }
    surplus = {pair for pair in logged if pair[1] not in {key(invoice["id"]) for invoice in invoices}}
    return Counter(rfc for rfc, _ in logged), Counter(rfc for rfc, _ in listed), missing, surplus


def transform(log, model, window, run_at, since):
    """The ids of each kind of finding."""
    found = defaultdict(set)
    modelled = grouped([row for row in model if key(row["id"]) and key(row["rfc"])], "id")
    in_window = {i for (i,), rows in modelled.items() if any(r["issuedat"] and r["issuedat"] in window for r in rows)}
    found["excedente"] = in_window - {key(row["id"]) for row in log}
    usable = [row for row in log if comparable(row) and key(row["id"]) and row["issuedat"]]
    for (invoice_id,), rows in grouped(usable, "id").items():
        due = [row for row in rows if (row["load_dts"] or NEVER) < run_at - DAY]
        last = latest(due or rows, "load_dts", "updatedat", "issuedat")
        if last["issuedat"] not in window and not any((row["load_dts"] or NEVER) >= since for row in due):
            continue
        copies = modelled[invoice_id,]
        if due and not copies:
            found["faltante"].add(invoice_id)
        elif due and older(latest(copies, "updatedat")["updatedat"], last["updatedat"]):
            found["desactualizado"].add(invoice_id)
    # A row without an RFC is a second copy too.
    found["duplicado"] = {i for (i,), rows in grouped(model, "id").items() if len(rows) > 1 and modelled[i,]}
    return {kind: ids for kind, ids in found.items() if ids}
