"""The server that forks commands imports this module, so that no fork has to import the product again."""

import gc
import pkgutil
from importlib import import_module

import apprise
import dagster as dg

import consistencia_assets
from consistencia_assets_tests.support.speed import speed_up_repeated_commands

_NOT_IN_THE_CAMPAIGN = ("__main__", "definitions", "demo", "bigquery", "cassandra")

speed_up_repeated_commands()
for module in pkgutil.walk_packages(consistencia_assets.__path__, "consistencia_assets."):
    if not any(word in module.name for word in _NOT_IN_THE_CAMPAIGN):
        import_module(module.name)
for library in (
    "adbc_driver_postgresql",
    "httpcore",
    "pyrate_limiter",
    "upath.core",
    "sqlglot.dialects.bigquery",
    "sqlglot.dialects.duckdb",
):
    import_module(library)
# Each of these imports much on its first use.
apprise.Apprise().add("json://127.0.0.1")
dg.DagsterInstance.ephemeral().dispose()
gc.freeze()
