"""Proves a copy against its source, key by key. These names are for a Dagster project of your own."""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "build_definitions": "guest",
    "ComparisonsComponent": "guest",
    **{
        f"{system}Resource": "resources.systems"
        for system in ("Warehouse", "Postgres", "Elasticsearch", "Syntage", "PubSub")
    },
}


def __getattr__(name: str) -> Any:
    """On first use, so that the commands that need no Dagster do not load it."""
    if name not in _PUBLIC:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.defs.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    """`dg` finds a Component by this."""
    return sorted({*globals(), *_PUBLIC})
