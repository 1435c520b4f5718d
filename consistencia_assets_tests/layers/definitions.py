"""The contract's definitions in plain Python, written without regard to speed or to the SQL."""

from collections import Counter, defaultdict
from datetime import UTC, datetime

from consistencia_assets_tests.support.world import DAY, HOUR

NEVER = datetime.min.replace(tzinfo=UTC)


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


def ingestion(log, documents, dedicated_rfcs, window, run_at):
    """The detail's counts that are not zero, the missing pairs with their diagnoses, and the anomalies.

    With ELK_RETENTION_DAYS=90.
    """
    detail, missing, anomalies = defaultdict(Counter), {}, set()
    log, documents = list(filter(comparable, log)), list(filter(comparable, documents))
    by_uuid = grouped(documents, "uuid")

    def anomaly(rfc, uuid, kind, count):
        detail[rfc][count] += 1
        anomalies.add((rfc, uuid, kind))

    for (uuid, rfc), rows in grouped([row for row in log if row["issuedat"]], "uuid", "rfc").items():
        last = latest(rows, "load_dts", "issuedat", "updatedat")
        if last["issuedat"] not in window:
            continue
        detail[rfc]["bq_uuid"] += 1
        anywhere = by_uuid[uuid,]
        home = f"invoices-{rfc}" if rfc in dedicated_rfcs else "invoices"
        at_home = any(document["index"] == home for document in anywhere)
        own = [document for document in anywhere if key(document["rfc"]) == rfc]
        if own:
            detail[rfc]["presentes"] += 1
            settled = (last["load_dts"] or NEVER) < run_at - 3 * HOUR
            if settled and older(latest(own, "updatedat")["updatedat"], last["updatedat"]):
                anomaly(rfc, uuid, "desactualizado", "desactualizados")
        elif at_home:
            detail[rfc]["colision_otro_rfc"] += 1
        elif last["issuedat"] < run_at - 90 * DAY:
            detail[rfc]["podados"] += 1
        else:
            detail[rfc]["faltantes"] += 1
            first = min((row["load_dts"] for row in rows if row["load_dts"]), default=NEVER)
            missing[rfc, uuid] = "backfill_probable" if first >= run_at - 3 * HOUR else "gap"
        if own and not at_home:
            anomaly(rfc, uuid, "indice_incorrecto", "indice_incorrecto")

    logged = grouped(log, "uuid", "rfc")
    in_window = [document for document in documents if document["issuedat"] and document["issuedat"] in window]
    for (uuid, rfc), copies in grouped(in_window, "uuid", "rfc").items():
        detail[rfc]["elk_count"] += len(copies)
        if (uuid, rfc) not in logged:
            anomaly(rfc, uuid, "excedente", "excedente")
        if len(copies) > 1:
            anomaly(rfc, uuid, "duplicado", "duplicados")
    return {rfc: dict(tally) for rfc, tally in detail.items()}, missing, anomalies


def source(log, invoices, window, run_at):
    """For each RFC its two counts; the missing ids with their diagnoses; and the surplus ids."""
    log = [row for row in log if comparable(row) and key(row["id"])]
    logged = {
        (rfc, invoice_id)
        for (rfc, invoice_id), rows in grouped([row for row in log if row["issuedat"]], "rfc", "id").items()
        if latest(rows, "load_dts", "issuedat", "updatedat")["issuedat"] in window
    }
    listed = {(key(one["rfc"]), key(one["id"])): one for one in invoices if one["issuedat"] in window}
    missing = {
        pair: "backfill_probable" if invoice["createdat"] >= run_at - 6 * HOUR else "gap"
        for pair, invoice in listed.items()
        if pair[1] not in {key(row["id"]) for row in log}
    }
    surplus = {pair for pair in logged if pair[1] not in {key(invoice["id"]) for invoice in invoices}}
    return Counter(rfc for rfc, _ in logged), Counter(rfc for rfc, _ in listed), missing, surplus


def transform(log, model, window, run_at):
    """The ids of each kind of finding."""
    found = defaultdict(set)
    modelled = grouped([row for row in model if key(row["id"]) and key(row["rfc"])], "id")
    in_window = {i for (i,), rows in modelled.items() if any(r["issuedat"] and r["issuedat"] in window for r in rows)}
    found["excedente"] = in_window - {key(row["id"]) for row in log}
    usable = [row for row in log if comparable(row) and key(row["id"]) and row["issuedat"]]
    for (invoice_id,), rows in grouped(usable, "id").items():
        due = [row for row in rows if (row["load_dts"] or NEVER) < run_at - DAY]
        last = latest(due or rows, "load_dts", "updatedat", "issuedat")
        if last["issuedat"] not in window:
            continue
        in_window.add(invoice_id)
        copies = modelled[invoice_id,]
        if due and not copies:
            found["faltante"].add(invoice_id)
        elif due and older(latest(copies, "updatedat")["updatedat"], last["updatedat"]):
            found["desactualizado"].add(invoice_id)
    found["duplicado"] = {invoice_id for invoice_id in in_window if len(modelled[invoice_id,]) > 1}
    return {kind: ids for kind, ids in found.items() if ids}
