"""The two ways into someone else's Dagster project: the function `build_definitions`, and a Component."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import dagster as dg
from pydantic import TypeAdapter

from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.build import definitions_of
from consistencia_assets.defs.resources import systems as resources
from consistencia_assets.defs.resources.host_warehouse import as_our_warehouse
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.project.building import project_of
from consistencia_assets.project.declaration import Declaration
from consistencia_assets.project.feed_defaults import FeedDefaults, WrittenFeed
from consistencia_assets.project.loading import load_project
from consistencia_assets.project.sections import ComparisonSpec, ItemsSpec, LayerSpec
from consistencia_assets.project.yaml_file import read_declaration


def build_definitions(
    declaration: str | Path | Mapping[str, Any] | None = None,
    *,
    warehouse: dg.ConfigurableResource[Any] | None = None,
    postgres: resources.PostgresResource | None = None,
    elasticsearch: resources.ElasticsearchResource | None = None,
    syntage: resources.SyntageResource | None = None,
    pubsub: resources.PubSubResource | None = None,
) -> dg.Definitions:
    """Returns Definitions to merge with your own.

    The `declaration` is the path of a YAML file, or the same content as a mapping. The default is consistencia.yaml. A
    system that is given no resource takes its settings from the environment and `.env`.

    `warehouse` may also be the host's own BigQueryResource or DuckDBResource.
    """
    settings = load(Settings)
    if declaration is None:
        project = load_project(settings)
    elif isinstance(declaration, Mapping):
        project = project_of(Declaration.model_validate(declaration), settings, Path.cwd())
    else:
        project = project_of(read_declaration(Path(declaration)), settings, Path(declaration).resolve().parent)
    shown_warehouse, connect = as_our_warehouse(warehouse, project)
    given = {
        "warehouse": shown_warehouse,
        "postgres": postgres,
        "elasticsearch": elasticsearch,
        "syntage": syntage,
        "pubsub": pubsub,
    }
    return definitions_of(Setup(settings, project, connect), is_guest=True, resources=given)


def _with_templates_filled(context: dg.ResolutionContext, section: Any) -> Any:
    """Fills in templates such as `{{ env.NAME }}` in a section. Dagster does that only for models of its own."""
    return context.resolve_value(TypeAdapter(Any).dump_python(section, exclude_unset=True, by_alias=True))


@dataclass
class ComparisonsComponent(dg.Component, dg.Resolvable):
    """Proves copies against their sources, key by key. Its attributes are those of consistencia.yaml.

    A project has one, with all its comparisons: they share the gaps, the alerts and housekeeping.
    """

    comparisons: Annotated[
        dict[str, Any], dg.Resolver(_with_templates_filled, model_field_type=dict[str, ComparisonSpec])
    ] = field(default_factory=dict)
    # The Component has only the invoice layers that are named here. It infers none from ELK_HOST, which the host may
    # have set for a cluster that has no invoices.
    layers: Annotated[
        dict[str, Any], dg.Resolver(_with_templates_filled, model_field_type=dict[str, LayerSpec | ItemsSpec | None])
    ] = field(default_factory=dict)
    feed_defaults: Annotated[dict[str, Any], dg.Resolver(_with_templates_filled, model_field_type=FeedDefaults)] = (
        field(default_factory=dict)
    )
    feeds: Annotated[
        dict[str, Any], dg.Resolver(_with_templates_filled, model_field_type=dict[str, WrittenFeed | None])
    ] = field(default_factory=dict)
    skip_tables: list[str] | str = field(default_factory=list)
    feed_cycle: dict[str, str] = field(default_factory=dict)
    timezone: str = Declaration.model_fields["timezone"].default

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        settings, declared = load(Settings), Declaration.model_validate(vars(self))
        project = project_of(declared, settings, context.path)
        return definitions_of(Setup(settings, project, project.connect), is_guest=True)
