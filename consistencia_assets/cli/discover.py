"""The command `discover`. It reads only the database's catalog, stores nothing and does not load Dagster."""

import io
import re
import sys

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.project.declaration import Declaration
from consistencia_assets.project.discovery.schema import discover
from consistencia_assets.project.discovery.section import feeds_section
from consistencia_assets.project.feed_defaults import checked_dataset
from consistencia_assets.project.loading import declaration_file
from consistencia_assets.project.yaml_file import read_declaration
from consistencia_assets.systems.connections import open_catalog


def discover_command(schema: str, dataset: str | None) -> None:
    """Prints a `feeds:` section for the tables of `SETTING:schema` that have no feed. Their copies go in `dataset`."""
    if "://" in schema or not (parts := re.fullmatch(r"([A-Za-z_]\w*):(.+)", schema.strip())):
        raise BadRequest("Put the URL in a setting, such as SHOP_URL, and name the schema as SHOP_URL:public.")
    settings = load(Settings)
    declaration = read_declaration(path) if (path := declaration_file(settings)) else Declaration()
    try:
        dataset = checked_dataset(dataset or declaration.feed_defaults.dataset or "")
    except ValueError as error:
        raise BadRequest(f"--target {error}.") from None
    with open_catalog(settings, parts[1]) as catalog:
        discovery = discover(catalog, parts[2], dataset, declaration)
    # The output goes into the declaration, which is read as UTF-8 whatever the shell's own encoding is.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    sys.stdout.write(feeds_section(discovery, declaration.feed_defaults))
