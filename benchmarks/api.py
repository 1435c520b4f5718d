"""`consistencia diff` of a paged API against a table: the requests that it makes, and its memory at two sizes."""

import json
import time
from bisect import bisect_right
from urllib.parse import parse_qsl, urlsplit

import duckdb
import yaml

from benchmarks.diff_files import orders, planted_in
from benchmarks.measuring import CONSISTENCIA, measure, show
from consistencia_assets_tests.support.servers import Reply, serve

PAGE_ROWS, REQUESTS_PER_SECOND = 1000, 20


class PagedApi:
    """Serves the rows of a query by offset, and each by its id. It notes when each request came."""

    def __init__(self, query):
        with duckdb.connect() as db:
            self._rows = [row for (row,) in db.sql(f"SELECT to_json(t) FROM ({query}) AS t").fetchall()]
        self.request_times = []

    def __call__(self, request):
        self.request_times.append(time.monotonic())
        url, rows = urlsplit(request.target), self._rows
        if url.path != "/orders":
            number = int(url.path.rpartition("/")[2])
            return Reply(200, rows[number].encode(), {}) if number < len(rows) else Reply(404, b"{}", {})
        start = int(dict(parse_qsl(url.query)).get("offset", 0))
        page = ",".join(rows[start : start + PAGE_ROWS])
        return Reply(200, f'{{"total": {len(rows)}, "rows": [{page}]}}'.encode(), {})

    def busiest_second(self):
        times = sorted(self.request_times)
        return max(bisect_right(times, start + 1) - n for n, start in enumerate(times))


def main(folder, rows):
    for size in (max(rows // 4, PAGE_ROWS), rows):
        _diff(folder / f"api{size}", size)


def _diff(folder, rows):
    """The copy has ten faults of each kind, so the fewest requests are one for each page and one for each fault."""
    folder.mkdir()
    source, copy = orders(rows, each=10)
    with duckdb.connect(folder / "copy.duckdb") as db:
        db.execute(f"CREATE TABLE orders AS {copy}")
    paths = {"path": "/orders", "rows": "rows", "offset_parameter": "offset", "total": "total"}
    paths["look_up"] = "/orders/{id}"
    (folder / "api.yaml").write_text(
        yaml.safe_dump({"connection": "API_URL", "rate_limit": REQUESTS_PER_SECOND, **paths})
    )
    api, planted = PagedApi(source), planted_in(rows, each=10)
    with serve(api) as url:
        settings = {"CONSISTENCIA_HOME": folder / "home", "DUCKDB_PATH": folder / "copy.duckdb", "API_URL": url}
        run = measure([*CONSISTENCIA, "diff", "api.yaml", "main.orders", "--key", "id", "--json"], settings, exits=1)
    assert planted.items() <= json.loads(run.output).items(), run.output
    assert api.busiest_second() <= REQUESTS_PER_SECOND
    made, fewest = len(api.request_times), -(-rows // PAGE_ROWS) + planted.total()
    remark = f"{made:,} requests, which is {made / fewest:.3f} times the fewest possible, and at most"
    show(f"an API of {rows:,} rows", run, remark=f"{remark} {api.busiest_second()} in a second.")
