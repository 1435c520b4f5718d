"""Builds the users' world and measures the product in it: python -m benchmarks [SCENARIO...]"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import (
    api,
    bytes_billed,
    diff_files,
    diff_schema,
    diff_tables,
    features,
    feed_costs,
    feeds,
    ingestion,
    interfaces,
    mysql,
    slow_link,
    standing,
    syntage,
    world,
)
from consistencia_assets_tests.support.opensearch import Adapter, as_elasticsearch, start_opensearch
from consistencia_assets_tests.support.servers import serve

# In this order: the repair ends the incident, and the days after it are clean.
ON_OPENSEARCH = ("incident", "values", "history", "all_lost", "tenfold", "transform", "repair", "clean_day", "ageing")
ON_OPENSEARCH += ("next_day",)
ON_SYNTAGE = ("source", "items")
ALL = (*ON_OPENSEARCH, *ON_SYNTAGE, *diff_tables.SCENARIOS, "diff_files", *feeds.SCENARIOS, "interfaces", "cost")
ALL += (
    "standing",
    *mysql.SCENARIOS,
    "api",
    "diff_parquet",
    "diff_workbooks",
    "diff_schema",
    "features",
    *slow_link.SCENARIOS,
)
# A smaller world may lack some of the faults that the scenarios look for.
SMALLEST = 10_000


def checkout(text):
    """Checked, since Python would fall back on the installed product and compare it with itself."""
    path = Path(text).expanduser().resolve()
    if not (path / "consistencia_assets" / "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{path} is no checkout of consistencia")
    return path


def newer_server(url):
    """From 8.5 on, Elasticsearch takes the fields of _field_caps in the body, where another checkout may put them."""
    adapter = Adapter(url)

    def answer(request):
        if request.target.endswith("/_field_caps"):
            request = replace(request, target=f"{request.target}?fields={','.join(request.json()['fields'])}", body=b"")
        return adapter(request)

    return answer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(ALL)}; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--uuids", type=int, default=world.UUIDS, help="the size of the world of invoices")
    parser.add_argument("--against", type=checkout, metavar="PATH", help="another checkout, to run beside in incident")
    parser.add_argument("--rows", type=int, default=diff_tables.ROWS, help="of diff_equal and feed; the rest follow")
    arguments = parser.parse_args()
    chosen = set(arguments.scenarios or ALL)
    if unknown := chosen - set(ALL):
        parser.error(f"no scenario {', '.join(unknown)}")
    if arguments.against and "incident" not in chosen:
        parser.error("--against is for the scenario incident")
    if arguments.uuids < SMALLEST:
        parser.error(f"--uuids must be at least {SMALLEST}")
    if arguments.rows < diff_tables.SMALLEST:
        parser.error(f"--rows must be at least {diff_tables.SMALLEST}")
    if chosen & {"clean_day", "ageing"}:
        chosen.add("repair")

    with tempfile.TemporaryDirectory(prefix="consistencia-benchmark-") as name:
        folder = Path(name)
        if chosen & set(ON_OPENSEARCH):
            with start_opensearch(heap="3g") as url, serve(as_elasticsearch(newer_server(url))) as elk_host:
                options = {"repeats": arguments.repeats, "uuids": arguments.uuids, "against": arguments.against}
                scenarios = ingestion.Scenarios(folder, url, elk_host, **options)
                scenarios.build()
                for scenario in filter(chosen.__contains__, ON_OPENSEARCH):
                    getattr(scenarios, scenario)()
        for scenario in filter(chosen.__contains__, ON_SYNTAGE):
            getattr(syntage, scenario)(folder, arguments.uuids / world.UUIDS)
        if chosen & set(diff_tables.SCENARIOS):
            diff_tables.main(folder, chosen, arguments.rows, arguments.repeats)
        if chosen & set(slow_link.SCENARIOS):
            slow_link.main(folder, chosen, arguments.rows, arguments.repeats)
        if "diff_files" in chosen:
            diff_files.csv_files(folder, arguments.rows // 5, arguments.repeats)
        if "diff_workbooks" in chosen:
            diff_files.workbooks(folder, arguments.rows // 25, arguments.repeats)
        if "diff_parquet" in chosen:
            diff_files.parquet_files(folder, arguments.rows, arguments.repeats)
        if chosen & set(mysql.SCENARIOS):
            mysql.main(folder, chosen, arguments.rows, arguments.repeats)
        if "diff_schema" in chosen:
            diff_schema.main(folder, arguments.repeats)
        if "api" in chosen:
            api.main(folder, arguments.rows // 5)
        if chosen & set(feeds.SCENARIOS):
            feeds.main(folder, chosen, arguments.rows, arguments.repeats)
        if "interfaces" in chosen:
            interfaces.interfaces(folder, arguments.repeats)
        if "features" in chosen:
            features.main(folder, arguments.rows // 5)
        if "standing" in chosen:
            standing.main(folder / "standing", arguments.rows // 50, arguments.repeats)
    if "cost" in chosen:
        bytes_billed.main()
        feed_costs.main()


main()
