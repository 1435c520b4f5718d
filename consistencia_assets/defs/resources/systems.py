"""A Dagster resource for each outside system, and the resource `consistencia`, which joins them for every step.

A field that is left as None takes the value of its setting, from the environment or `.env`. Give a secret as an
`EnvVar`.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import dagster as dg
from pydantic import SecretStr

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import own_words
from consistencia_assets.core.settings import Settings, with_values
from consistencia_assets.defs.resources.session import Session, Setup
from consistencia_assets.defs.runs.boundary import in_own_words
from consistencia_assets.defs.state.refresh import refresh_pages
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.layers.layer import systems_of


class _SystemResource(dg.ConfigurableResource[Any]):
    """A resource whose fields override settings."""

    # A setting's name is this prefix and the field's name.
    prefix: ClassVar[str] = ""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The resource that shows these settings in the UI, with each secret as an `EnvVar`.

        A secret that is only in `.env` is left out. It then stays a setting, and is read exactly as it was typed.
        """
        given = {}
        for name in cls.model_fields:
            setting = cls.prefix + name
            value = getattr(settings, setting)
            if isinstance(value, SecretStr):
                if os.environ.get(setting.upper()) == value.get_secret_value():
                    given[name] = dg.EnvVar(setting.upper())
            elif value is not None:
                given[name] = str(value)  # type: ignore[assignment]
        return cls(**given)

    def settings(self) -> dict[str, str]:
        """The values of the fields that are set, by the names of the settings that they override."""
        return {self.prefix + name: value for name in type(self).model_fields if (value := getattr(self, name))}


class WarehouseResource(_SystemResource):
    """BigQuery if it has a project, and otherwise DuckDB."""

    gcp_project_id: str | None = None
    duckdb_path: str | None = None
    report_dataset: str | None = None


class ElasticsearchResource(_SystemResource):
    """The Elasticsearch cluster."""

    prefix: ClassVar[str] = "elk_"

    host: str | None = None
    api_key: str | None = None
    username: str | None = None
    password: str | None = None
    ca_certs: str | None = None


class SyntageResource(_SystemResource):
    """The Syntage API."""

    prefix: ClassVar[str] = "syntage_"

    url: str | None = None
    api_key: str | None = None


class PubSubResource(_SystemResource):
    """The topic that feeds the repair pipeline."""

    prefix: ClassVar[str] = "pubsub_"

    topic: str | None = None
    subscription: str | None = None


class PostgresResource(dg.ConfigurableResource[Any]):
    """The databases that comparisons name as their `connection`."""

    urls: dict[str, str] = {}  # noqa: RUF012

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The resource with an `EnvVar` for each connection whose URL is in the environment, and not only in `.env`."""
        names = [name for name, url in settings.connections.items() if os.environ.get(name) == url.get_secret_value()]
        return cls(urls={name: dg.EnvVar(name) for name in names})


class ConsistenciaResource(dg.ConfigurableResource[Session]):
    """Connects to each system on first use, and holds a run's locks."""

    warehouse: dg.ResourceDependency[WarehouseResource]
    postgres: dg.ResourceDependency[PostgresResource]
    setup: dg.ResourceDependency[Setup]

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Session]:
        with in_own_words(), self._session() as session:
            yield session

    @contextmanager
    def _session(self) -> Iterator[Session]:
        """Opens a Session on the settings as the systems' resources override them."""
        dependencies = (getattr(self, name) for name in type(self).model_fields)
        systems = [dependency for dependency in dependencies if isinstance(dependency, _SystemResource)]
        values = {name: value for system in systems for name, value in system.settings().items()}
        connections = {
            **self.setup.settings.connections,
            **{name.upper(): url for name, url in self.postgres.urls.items()},
        }
        with closing(
            self.setup.connect(with_values(self.setup.settings, **values, connections=connections))
        ) as connected:

            def announce(text: str) -> None:
                """Sends our own words to Dagster's log, and the full message to the terminal of a command."""
                dg.get_dagster_logger().info(self.setup.reword_for_launcher(connected.settings.redact(own_words(text))))
                connected.announce(text)

            policies = [layer.gap_policy(connected.settings) for layer in self.setup.project.layers]
            with Session(
                replace(connected, announce=announce, gap_policies=policies), self.setup, refresh_pages
            ) as session:
                yield session


# The UI shows every dependency of a resource, so a project gets the class that has only the systems which it uses.
class ConsistenciaWithIndex(ConsistenciaResource):
    """Connects to each system on first use, and holds a run's locks."""

    elasticsearch: dg.ResourceDependency[ElasticsearchResource]


class ConsistenciaWithInvoices(ConsistenciaWithIndex):
    """Connects to each system on first use, and holds a run's locks."""

    syntage: dg.ResourceDependency[SyntageResource]
    pubsub: dg.ResourceDependency[PubSubResource]


def build_resources(setup: Setup, given: Mapping[str, object]) -> dict[str, object]:
    """The resources that the project uses, under keys that another project is not likely to use.

    `given` has those that a host has configured, by the name of the system. The others are made from the settings.
    """
    kinds: dict[str, type[_SystemResource | PostgresResource]] = {
        "warehouse": WarehouseResource,
        "postgres": PostgresResource,
        "elasticsearch": ElasticsearchResource,
        "syntage": SyntageResource,
        "pubsub": PubSubResource,
    }
    for name, resource in given.items():
        if not (resource is None or isinstance(resource, kinds[name])):
            raise Refused(
                f"`{name}` should be consistencia's {kinds[name].__name__}, and is a {type(resource).__name__}."
            )
    joining = _joining_class(setup.project)
    systems: dict[str, Any] = {
        name: given.get(name) or kind.of(setup.settings) for name, kind in kinds.items() if name in joining.model_fields
    }
    named = {f"consistencia_{name}": resource for name, resource in systems.items()}
    return {**named, "consistencia": joining(**systems, setup=setup)}


def _joining_class(project: Project) -> type[ConsistenciaResource]:
    """The class of the resource `consistencia` that depends on the systems which the project's layers use."""
    if project.invoice_layers:
        return ConsistenciaWithInvoices
    return ConsistenciaWithIndex if "elk" in systems_of(project.layers) else ConsistenciaResource
