"""The command line in a process that is killed, or runs out of disk, at a chosen query.

Usage: python saboteur.py kill|disk-full NTH_QUERY ARGUMENTS...
"""

import itertools
import os
import resource
import signal
import sys

from consistencia_assets.cli.app import main
from consistencia_assets.connectors.warehouse.duckdb import DuckDBWarehouse

if __name__ == "__main__":
    fault, nth = sys.argv.pop(1), sys.argv.pop(1)
    # Called for each statement, also between those of one transaction.
    translate, queries = DuckDBWarehouse._sql, itertools.count()

    def translate_unless_struck(self, query):
        if nth in (str(next(queries)), query.name):
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            # From here on the kernel fails every write to a file, Dagster's too.
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        return translate(self, query)

    DuckDBWarehouse._sql = translate_unless_struck
    main()
