"""Strikes a command at one of its queries, chosen by number, by name, or as "into TABLE" by the table that it fills.

As a script: python saboteur.py kill|disk-full QUERY ARGUMENTS...
"""

import os
import resource
import signal
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from unittest.mock import patch

from consistencia_assets.cli.app import main
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Insert


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    """From here on the kernel fails every write to a file, Dagster's too."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@dataclass
class Saboteur:
    act: object
    at: int | str
    has_struck: bool = False

    @property
    def needs_a_process(self):
        return self.act in (kill, fill_the_disk)

    @contextmanager
    def lying_in_wait(self):
        """What ends a process may come between the statements of a transaction. All else finds the warehouse free."""
        numbers = count()

        def before(method):
            def strike_first(warehouse, *arguments):
                names = (next(numbers), method.__name__, getattr(arguments[-1], "name", None))
                self._strike_if_among(names)
                return method(warehouse, *arguments)

            return strike_first

        def execute(warehouse, connection, statement, method=DuckDBWarehouse._execute):
            if isinstance(statement, Insert):
                self._strike_if_among([f"into {statement.table.name}"])
            return method(warehouse, connection, statement)

        with ExitStack() as stack:
            for name in ("_sql",) if self.needs_a_process else ("rows", "build", "append", "write"):
                stack.enter_context(patch.object(DuckDBWarehouse, name, before(getattr(DuckDBWarehouse, name))))
            if self.needs_a_process:
                stack.enter_context(patch.object(DuckDBWarehouse, "_execute", execute))
            yield

    def _strike_if_among(self, names):
        if self.at in names and not self.has_struck:
            self.has_struck = True
            self.act()


if __name__ == "__main__":
    act, at = {"kill": kill, "disk-full": fill_the_disk}[sys.argv.pop(1)], sys.argv.pop(1)
    with Saboteur(act, int(at) if at.isdigit() else at).lying_in_wait():
        main()
