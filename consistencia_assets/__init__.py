"""consistencia proves a copy against its source, key by key.

This module has the names that another Dagster project imports. docs/dagster.md shows how to use them.
"""

from importlib import import_module
from typing import Any

# The module in defs/ that has each public name.
_PUBLIC = {
    "build_definitions": "guest",
    "ComparisonsComponent": "guest",
    **{
        f"{system}Resource": "resources.systems"
        for system in ("Warehouse", "Postgres", "Elasticsearch", "Syntage", "PubSub")
    },
}


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, so that the commands that need no Dagster do not load it."""
    if name not in _PUBLIC:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.defs.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    """Lists the public names too, since Dagster's `dg` looks for Components with `dir`."""
    return sorted({*globals(), *_PUBLIC})
