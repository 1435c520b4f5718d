"""A host for test_host_process.py. It prints the state of its process before and after it loads consistencia.

Standard input has a JSON list of modules to import first.
"""

import atexit
import csv
import gc
import json
import logging
import os
import pkgutil
import signal
import socket
import sys
import tempfile
import threading
import warnings
from contextlib import suppress
from importlib import import_module

import sqlalchemy
import stamina

PACKAGE = "consistencia_assets"


def sqlite_pragmas():
    with tempfile.TemporaryDirectory() as folder:
        engine = sqlalchemy.create_engine(f"sqlite:///{folder}/host.db", poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            return [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")]


def configured_loggers():
    loggers = [logging.root, *map(logging.getLogger, list(logging.root.manager.loggerDict))]
    settings = {one.name: (one.level, one.handlers, one.filters, one.disabled, not one.propagate) for one in loggers}
    return {name: repr(values) for name, values in settings.items() if any(values)}


def state():
    return {
        "sqlite": sqlite_pragmas(),
        "retry hooks": repr(stamina.instrumentation.get_on_retry_hooks()),
        "collector": [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()],
        "environment": dict(os.environ),
        "logging": [configured_loggers(), logging.root.manager.disable],
        "warnings": [repr(one) for one in warnings.filters],
        "importing": [repr(sys.meta_path), list(sys.path)],
        "blocked modules": [name for name, module in sys.modules.items() if module is None],
        "signals": [repr(signal.getsignal(number)) for number in signal.valid_signals()],
        "at exit": atexit._ncallbacks(),
        "threads": threading.active_count(),
        "limits": [sys.getrecursionlimit(), csv.field_size_limit(), socket.getdefaulttimeout()],
    }


def load_consistencia():
    package = import_module(PACKAGE)
    for module in pkgutil.walk_packages(package.__path__, f"{PACKAGE}."):
        # These are programs: the command, and the demo's definitions, which need a demo that has run.
        if not (module.name.endswith("__main__") or (".demo." in module.name and module.name.endswith("definitions"))):
            import_module(module.name)
    import_module(f"{PACKAGE}.definitions").defs.get_repository_def().load_all_definitions()
    package.build_definitions()


def private_bases():
    """The classes of Dagster's that ours inherit from directly, and that the module `dagster` does not export."""
    exported = [value for value in vars(sys.modules["dagster"]).values() if isinstance(value, type)]
    modules = [module for name, module in sys.modules.items() if name.startswith(PACKAGE)]
    values = [value for module in modules for value in vars(module).values()]
    ours = [value for value in values if isinstance(value, type) and value.__module__.startswith(PACKAGE)]
    # Pydantic makes a subclass for `ConfigurableResource[Any]`.
    bases = {
        getattr(base, "__pydantic_generic_metadata__", {}).get("origin") or base
        for one in ours
        for base in one.__bases__
    }
    return [repr(base) for base in bases if base.__module__.startswith("dagster") and base not in exported]


if __name__ == "__main__":
    for library in json.load(sys.stdin):
        with suppress(ImportError):  # Some names in sys.modules are only aliases that a library has set.
            import_module(library)
    state()  # The first call imports what it needs.
    before, modules_before = state(), dict(sys.modules)
    load_consistencia()
    before["replaced modules"] = []
    replaced = [name for name, module in modules_before.items() if sys.modules.get(name) is not module]
    after = state() | {"replaced modules": replaced}
    libraries = [name for name in sys.modules if not name.startswith(PACKAGE)]
    json.dump({"before": before, "after": after, "libraries": libraries, "private_bases": private_bases()}, sys.stdout)
