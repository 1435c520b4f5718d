"""Takes another Dagster project's own resource as the warehouse: dagster-gcp's for BigQuery, or dagster-duckdb's."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, with_values
from consistencia_assets.defs.resources.session import Connect
from consistencia_assets.defs.resources.systems import WarehouseResource
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems


def as_our_warehouse(resource: object, project: Project) -> tuple[WarehouseResource | None, Connect]:
    """The resource that the UI shows for the warehouse, and how a run connects. It raises for any other type."""
    if resource is None or isinstance(resource, WarehouseResource):
        return resource, project.connect
    host: Any = resource
    if _is_one(host, "dagster_gcp", "BigQueryResource"):
        return WarehouseResource(gcp_project_id=host.project), lambda settings: _on_bigquery(host, project, settings)
    if _is_one(host, "dagster_duckdb", "DuckDBResource"):
        if not isinstance(host.database, dg.EnvVar):
            _require_a_file(host.database)
        return WarehouseResource(duckdb_path=host.database), lambda settings: _on_duckdb(host, project, settings)
    raise Refused(
        "`warehouse` should be a WarehouseResource, a BigQueryResource of dagster-gcp or a DuckDBResource of"
        f" dagster-duckdb, and is a {type(resource).__name__}."
    )


def _is_one(resource: object, package: str, name: str) -> bool:
    """A project that has such a resource has imported its package. Any other is spared that, and need not have it."""
    return package in sys.modules and isinstance(resource, getattr(sys.modules[package], name))


def _on_bigquery(resource: Any, project: Project, settings: Settings) -> Systems:
    @cache
    def client() -> Any:
        # The block is left at once, because it keeps the key in the environment. The client has read it by then.
        with resource.process_config_and_initialize().get_client() as made:
            return made

    # A resource with no project takes that of its credentials, and never GCP_PROJECT_ID.
    name = settings.gcp_project_id if resource.project else client().project
    return project.connect(with_values(settings, gcp_project_id=name), client)


def _on_duckdb(resource: Any, project: Project, settings: Settings) -> Systems:
    resolved = resource.process_config_and_initialize()
    _require_a_file(resolved.database)
    if not Path(resolved.database).expanduser().exists():
        # The resource creates its file on first use, and a feed may be the first to need it.
        with resolved.get_connection():
            pass
    return project.connect(with_values(settings, gcp_project_id=None, duckdb_path=resolved.database))


def _require_a_file(database: str) -> None:
    if not database or database.startswith((":memory:", "md:", "motherduck:")):
        raise Refused("The `database` of a DuckDBResource must be a file, since runs in other processes read it too.")
