"""The server that forks commands imports this module, so that no fork has to import the product again."""

import gc
import pkgutil
from importlib import import_module

import consistencia_assets
from consistencia_assets_tests.support.speed import speed_up_repeated_commands

_NOT_IN_THE_CAMPAIGN = ("__main__", "definitions", "demo", "bigquery", "cassandra", "mail", "files")

speed_up_repeated_commands()
for module in pkgutil.walk_packages(consistencia_assets.__path__, "consistencia_assets."):
    if not any(word in module.name for word in _NOT_IN_THE_CAMPAIGN):
        import_module(module.name)
for library in ("apprise", "sqlglot.dialects.bigquery", "sqlglot.dialects.duckdb"):
    import_module(library)
gc.freeze()
