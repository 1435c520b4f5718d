"""consistencia proves a copy against its source, key by key.

This module has the names that other programs import. docs/README.md leads to the pages that explain them.
"""

from importlib import import_module
from typing import Any

# The module that has each public name.
_PUBLIC = {
    "diff": "diffing.function",
    "DiffResult": "diffing.function",
    "ConsistenciaError": "core.errors",
    "build_definitions": "defs.guest",
    "ComparisonsComponent": "defs.guest",
    **{
        f"{system}Resource": "defs.resources.systems"
        for system in ("Warehouse", "Postgres", "Elasticsearch", "Syntage", "PubSub")
    },
}


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that a program or a command that needs no Dagster does not load it."""
    if name not in _PUBLIC:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    """Lists the public names too, since Dagster's `dg` looks for Components with `dir`."""
    return sorted({*globals(), *_PUBLIC})
