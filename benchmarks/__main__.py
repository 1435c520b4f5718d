"""Builds the users' world and measures the product in it: python -m benchmarks [SCENARIO...]"""

import argparse
import tempfile
from pathlib import Path

from benchmarks import ingestion, syntage
from consistencia_assets_tests.support.opensearch import Adapter, as_elasticsearch, start_opensearch
from consistencia_assets_tests.support.servers import serve

# In this order: the repair ends the incident, and the days after it are clean.
ON_OPENSEARCH = ("incident", "history", "all_lost", "tenfold", "transform", "repair", "clean_day", "ageing")
ON_SYNTAGE = ("source", "items")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(ON_OPENSEARCH + ON_SYNTAGE)}; default: all")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    chosen = set(arguments.scenarios or ON_OPENSEARCH + ON_SYNTAGE)
    if unknown := chosen - {*ON_OPENSEARCH, *ON_SYNTAGE}:
        parser.error(f"no scenario {', '.join(unknown)}")
    if chosen & {"clean_day", "ageing"}:
        chosen.add("repair")

    with tempfile.TemporaryDirectory(prefix="consistencia-benchmark-") as name:
        folder = Path(name)
        if chosen & set(ON_OPENSEARCH):
            with start_opensearch(heap="3g") as url, serve(as_elasticsearch(Adapter(url))) as elk_host:
                scenarios = ingestion.Scenarios(folder, url, elk_host, arguments.repeats)
                scenarios.build()
                for scenario in filter(chosen.__contains__, ON_OPENSEARCH):
                    getattr(scenarios, scenario)()
        for scenario in filter(chosen.__contains__, ON_SYNTAGE):
            getattr(syntage, scenario)(folder)


main()
