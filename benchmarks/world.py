"""The users' world, made up: a DuckDB log, and the same invoices in a real OpenSearch."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import quote

import duckdb
import urllib3

from consistencia_assets.demo.cluster import MAPPING

NOW = datetime(2026, 7, 27, 10, 5, tzinfo=UTC)
UUIDS, RFCS, MISSING = 4_100_000, 1_387, 149_609
# Invoices from the rest of the last year that four new clients brought during the outage.
MISSING_OUTSIDE = 50_000
SHARDS = {"shared": 4, "dedicated": 2}

_MACROS = f"""
SET TimeZone = 'UTC';
CREATE TEMP MACRO chance(n, salt) AS (md5_number(salt || n) % 1000000)::INT / 1000000;
CREATE TEMP MACRO made_uuid(n, salt) AS md5(salt || n)::UUID::VARCHAR;
CREATE TEMP MACRO made_rfc(r) AS 'BEN' || lpad(r::VARCHAR, 6, '0') || 'AB1';
-- The largest RFC has 17% of the invoices, and the rest fall away steeply.
CREATE TEMP MACRO skewed(u) AS IF(u < 0.17, 0, 1 + floor({RFCS - 1} * pow((u - 0.17) / 0.83, 4)))::INT;
"""

# Issued over 89.5 days, so that all are in the window and within the index's retention.
_PAIRS = f"""
WITH invoices AS (
    SELECT n, upper(made_uuid(n, 'uuid')) AS uuid, skewed(chance(n, 'rfc')) AS r,
        TIMESTAMPTZ '{NOW.isoformat()}' - to_seconds((6 * 3600 + chance(n, 'day') * 89.5 * 86400)::BIGINT) AS issuedat
    FROM range({{uuids}}) AS numbers(n)
)
SELECT n, uuid, made_uuid(n, 'id') AS id, made_rfc(r) AS rfc, r, issuedat, true AS has_document FROM invoices
UNION ALL
-- An invoice between two small clients is logged under both, and one document overwrites the other.
SELECT n, uuid, made_uuid(n, 'other id'), made_rfc(r + 1), r + 1, issuedat, false
FROM invoices WHERE r BETWEEN 3 AND {RFCS - 2} AND chance(n, 'collision') < 0.02
"""

# 28.5% of pairs have several rows, 1.5 on average, and in 0.8% an earlier one is an hour off.
_EVENTS = """
SELECT uuid, id, rfc,
    issuedat - IF(back > 0 AND chance(n, 'repeats') < 0.008, INTERVAL 1 HOUR, INTERVAL 0 HOUR) AS issuedat,
    issuedat + INTERVAL 1 MINUTE AS createdat,
    issuedat + to_minutes(30 - back) AS updatedat,
    issuedat + to_minutes(31 - back) AS load_dts,
    made_uuid(n, 'webhook' || back) AS webhook_uuid,
    (n * 7919 % 200000000 / 100)::DECIMAL(38, 2)::DECIMAL(38, 9) AS total, 'MXN' AS currency, 'VIGENTE' AS status
FROM (
    SELECT *, unnest(range(IF(chance(n, 'repeats') < 0.285, IF(n % 4 = 0, 2, 3), 1))) AS back FROM pairs
)
"""

_ADDRESS = "{_index: IF(r < 3, 'invoices-' || lower(rfc), 'invoices'), _id: uuid, routing: lower(rfc)}"
_DOCUMENT = """
to_json({
    uuid: uuid, id: id, rfc: rfc, issuedat: epoch_ms(issuedat), createdat: epoch_ms(issuedat) + 60000,
    updatedat: epoch_ms(issuedat) + 1800000, webhook_uuid: made_uuid(n, 'webhook0'),
    total: n * 7919 % 200000000 / 100, currency: 'MXN', status: 'VIGENTE',
    issuer: {rfc: rfc, name: 'EMISORA DE EJEMPLO ' || r || ' SA DE CV', regime: '601', zip: '06600'},
    receiver: {rfc: made_rfc(n % 90000), name: 'RECEPTORA DE EJEMPLO ' || n % 90000, usage: 'G03'},
    seal: sha256('a' || n) || sha256('b' || n) || sha256('c' || n) || sha256('d' || n),
    concept: 'Servicios de ejemplo prestados en el periodo, conforme al contrato ' || n % 977
})
"""


@contextmanager
def connect(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(path, config={"memory_limit": "6GB"}) as connection:
        connection.execute(_MACROS + "SET enable_progress_bar = false")
        yield connection


def write_log(folder, uuids):
    """`warehouse.duckdb` has the log, and `truth.duckdb` its pairs, where `lost` marks those of the incident."""
    with connect(folder / "truth.duckdb") as db:
        db.execute(f"""
            CREATE TABLE pairs AS
            WITH made AS ({_PAIRS.format(uuids=uuids)}),
            lost AS (
                SELECT n FROM made GROUP BY n HAVING count(*) = 1 AND max(r) < 420
                ORDER BY md5('lost' || n) LIMIT {MISSING * uuids // UUIDS}
            )
            SELECT *, n IN (FROM lost) AS lost FROM made;
            ATTACH '{folder / "warehouse.duckdb"}' AS warehouse;
            CREATE SCHEMA warehouse.syntage;
            CREATE TABLE warehouse.syntage.invoices AS {_EVENTS} ORDER BY load_dts
        """)


def write_lost_history(folder, uuids):
    """`syntage.with_old_losses` is the log with MISSING_OUTSIDE more invoices, which `truth.old_losses` names."""
    with connect(folder / "truth.duckdb") as db:
        db.execute(f"""
            CREATE OR REPLACE TABLE old_losses AS
            SELECT n, upper(made_uuid(n, 'old uuid')) AS uuid, made_uuid(n, 'old id') AS id,
                made_rfc({RFCS} + n % 4) AS rfc,
                TIMESTAMPTZ '{NOW.isoformat()}' - to_hours(((91 + chance(n, 'day') * 274) * 24)::BIGINT) AS issuedat
            FROM range({MISSING_OUTSIDE * uuids // UUIDS}) AS numbers(n);
            ATTACH '{folder / "warehouse.duckdb"}' AS warehouse;
            CREATE TABLE warehouse.syntage.with_old_losses AS
            FROM warehouse.syntage.invoices
            UNION ALL BY NAME
            SELECT uuid, id, rfc, issuedat, written AS createdat, written AS updatedat, written AS load_dts,
                100::DECIMAL(38, 9) AS total, 'MXN' AS currency, 'VIGENTE' AS status
            FROM (SELECT *, TIMESTAMPTZ '{NOW.isoformat()}' - INTERVAL 30 HOUR AS written FROM old_losses)
        """)


def index_names():
    return ["invoices", *(f"invoices-ben{r:06}ab1" for r in range(3))]


def call(url, method, path, **request):
    reply = urllib3.request(method, url + quote(path, safe="/?=&*,"), timeout=1800, **request)
    assert reply.status == 200, reply.data[:500]
    return reply.json()


def create_indices(url, names):
    for name in names:
        settings = {
            "number_of_shards": SHARDS["shared" if name == "invoices" else "dedicated"],
            "number_of_replicas": 0,
            "refresh_interval": -1,
            "translog.durability": "async",
        }
        call(url, "PUT", f"/{name}", json={"settings": settings, "mappings": {**MAPPING, "dynamic": False}})


def write_documents(url, folder, where, *parameters):
    """Indexes the documents of the pairs for which the SQL condition holds."""
    _bulk(url, folder, f"to_json({{index: {_ADDRESS}}}) || chr(10) || {_DOCUMENT}", where, parameters)


def delete_documents(url, folder, where):
    _bulk(url, folder, f"to_json({{'delete': {_ADDRESS}}})", where, ())


def _bulk(url, folder, lines, where, parameters):
    def send(batch):
        body = ("\n".join(batch.column(0).to_pylist()) + "\n").encode()
        kind = {"Content-Type": "application/x-ndjson"}
        assert not call(url, "POST", "/_bulk?filter_path=errors", body=body, headers=kind)["errors"]

    with connect(folder / "truth.duckdb") as db, ThreadPoolExecutor(2) as pool:
        sent = []
        query = f"SELECT {lines} FROM pairs WHERE has_document AND ({where})"
        for batch in db.sql(query, params=parameters).to_arrow_reader(5_000):
            sent.append(pool.submit(send, batch))
            if len(sent) > 2:
                sent.pop(0).result()
        for future in sent:
            future.result()
    call(url, "POST", "/invoices*/_refresh")
    call(url, "POST", "/invoices*/_flush")
