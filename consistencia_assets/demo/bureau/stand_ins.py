"""A made-up API of credit reports, and the pipeline that writes them to a table. The product reaches both over HTTP."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import duckdb

from consistencia_assets.core.locks import file_lock

KEY = "made-up-key-of-the-demo"
REPORTS, LOST = 5_000, range(3_101, 3_141)
_PAGE_SIZE = 100


def _report(number: int) -> dict[str, Any]:
    issued = datetime(2026, 7, 1, tzinfo=UTC) + timedelta(minutes=7 * number)
    return {
        "id": f"R-{number:d}",
        "score": 400 + number * 37 % 450,
        "debt": number * 7919 % 10**6 / 100,
        "issued_at": issued.isoformat(),
    }


class Bureau:
    """The API's reports, and their copy in the warehouse of the state directory `home`, which lacks a batch."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._reports = {report["id"]: report for report in map(_report, range(1, REPORTS + 1))}
        with self._warehouse() as warehouse:
            warehouse.execute("CREATE SCHEMA syntage")
            warehouse.execute(
                "CREATE TABLE syntage.buro (id TEXT, score INT, debt DECIMAL(12, 2), issued_at TIMESTAMPTZ)"
            )
        self._write([_report(number) for number in range(1, REPORTS + 1) if number not in LOST])

    def get(self, target: str, key: str | None) -> tuple[int, object]:
        """The status and the body with which the API answers a request for that path and query."""
        url, reports = urlsplit(target), list(self._reports.values())
        if key != KEY:
            return 401, {"detail": "The key is wrong."}
        if url.path != "/reports":
            report = self._reports.get(url.path.removeprefix("/reports/"))
            return (200, report) if report else (404, {"detail": "Not found."})
        page = int(parse_qs(url.query).get("page", ["1"])[0])
        view = {"hydra:next": f"/reports?page={page + 1}"} if page * _PAGE_SIZE < len(reports) else {}
        members = reports[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]
        return 200, {"hydra:member": members, "hydra:totalItems": len(reports), "hydra:view": view}

    def repair(self, message: dict[str, Any]) -> tuple[int, object]:
        """As the pipeline does with a message: fetches the report again, and writes it."""
        if not (report := self._reports.get(str(message.get("id")))):
            return 422, {"detail": "The message names no report."}
        self._write([report])
        return 202, {}

    def _write(self, reports: Sequence[dict[str, Any]]) -> None:
        columns = [[report[name] for report in reports] for name in ("id", "score", "debt", "issued_at")]
        with self._warehouse() as warehouse:
            warehouse.begin()
            warehouse.execute("DELETE FROM syntage.buro WHERE id IN (SELECT unnest(?))", columns[:1])
            warehouse.execute("INSERT INTO syntage.buro SELECT unnest(?), unnest(?), unnest(?), unnest(?)", columns)
            warehouse.commit()

    @contextmanager
    def _warehouse(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """DuckDB lets one process at a time open its file, so the pipeline takes the product's own lock."""
        with (
            file_lock(self._home, "duckdb", wait=timedelta(minutes=5)),
            duckdb.connect(self._home / "warehouse.duckdb") as opened,
        ):
            yield opened


def http_server(bureau: Bureau, port: int) -> ThreadingHTTPServer:
    """A server on 127.0.0.1 that answers each GET as the API, and each POST as the pipeline's webhook."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            self._reply(*bureau.get(self.path, self.headers["X-API-Key"]))

        def do_POST(self) -> None:
            self._reply(*bureau.repair(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

        def _reply(self, status: int, body: object) -> None:
            content = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_: object) -> None:
            """A line for each request would bury the demo's own words."""

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)
