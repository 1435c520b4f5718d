"""The command `diff`, which compares two tables or files. It needs no set-up, stores nothing and loads no Dagster."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import print_blocks, print_json, progress_bar, say, terminal_announcer
from consistencia_assets.compare.comparison import Comparison, Pairing, Scope
from consistencia_assets.compare.tables.differences import describe_differences
from consistencia_assets.compare.tables.findings import SHOWN, findings_to_export, sample_findings
from consistencia_assets.compare.tables.sides import compare_tables
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings, load, read_named, settings_from
from consistencia_assets.core.text import count_of
from consistencia_assets.project.typed_sides import local_path, side_named
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.places import CLOUD
from consistencia_assets.systems.side import Side
from consistencia_assets.warehouse.choice import open_warehouse
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.export import export, require_exportable
from consistencia_assets.warehouse.interface import Warehouse
from consistencia_assets.warehouse.work import temporary_work


def diff_command(
    source: str,
    target: str,
    keys: Sequence[str],
    columns: Sequence[str],
    ignore: Sequence[str],
    as_json: bool,
    out: Path | None,
    **file_format: Any,
) -> int:
    """Compares the two sides as they were typed, prints the result, and returns the exit code.

    `file_format` has the options that say how a file writes its numbers, dates and cells. The findings are written to
    `out` if it is given.
    """
    if out:
        require_exportable(out)
        if out.exists() and any(path.exists() and out.samefile(path) for path, _ in map(local_path, (source, target))):
            raise BadRequest(f"--out would overwrite {out}, which is one of the sides.")
    key, named = _pairings(keys), _pairings(columns)
    if not key:
        raise BadRequest("--key needs the name of a column.")
    renamed_keys = [column for column in key if column.target]
    load_settings = cache(lambda: load(Settings))
    sides = (
        side_named(source, load_settings, tuple(column.name for column in key), **file_format),
        side_named(target, load_settings, tuple(column.target or column.name for column in key), **file_format),
    )
    # Files of this machine need no setting, so the defaults are used, and a mistake in `.env` cannot stop the
    # comparison.
    are_local = all(side.system == "file" and not side.label.startswith(CLOUD) for side in sides)
    settings = settings_from() if are_local else load_settings()
    settings = settings.model_copy(
        update={"named": read_named([name for side in sides for name in side.setting_names])}
    )
    # A list of pairings limits the comparison to those columns, and None compares them all. A key that has another name
    # in the target must be listed too, but a list that has nothing else sets no limit.
    pairings = (*renamed_keys, *named) or None
    comparison = Comparison(*sides, tuple(column.name for column in key), pairings, tuple(_names(ignore)))

    with (
        tempfile.TemporaryDirectory(prefix="consistencia-diff-") as folder,
        progress_bar() as progress,
        closing(
            Systems(
                settings,
                _warehouse(settings, sides, Path(folder)),
                progress=progress,
                announce=terminal_announcer(settings.redact),
            )
        ) as systems,
        temporary_work(systems.warehouse) as work,
    ):
        result = compare_tables(systems, work, comparison, Scope(settings.now()))
        counts, findings = result.counts, result.listing.findings
        sample = [] if as_json or not counts.found else sample_findings(work, findings)
        if out:
            export(out, "differences", SHOWN.arrow, findings_to_export(work, findings))
    if as_json:
        print_json(counts.row())
    else:
        say(f"{sides[0].label} against {sides[1].label}, by {', '.join(comparison.key)}", "bold")
        print_blocks(describe_differences(counts, sample), settings.timezone)
        say()
        verdict = count_of(counts.found, "finding") if counts.found else "No difference"
        say(f"{verdict} {counts.extent}.", f"bold {'red' if counts.found else 'green'}")
        if out:
            say(f"Wrote the findings to {out}.")
        elif counts.found:
            say("--out FILE.csv writes every finding.")
    return exit_code(missing=bool(counts.found))


def _warehouse(settings: Settings, sides: Sequence[Side], scratch: Path) -> Warehouse:
    """Where the comparison runs: in BigQuery only if one side is there, and otherwise in DuckDB."""
    if settings.gcp_project_id and any(side.system == "warehouse" for side in sides):
        return open_warehouse(settings, next(filter(None, (side.locating_table() for side in sides)), None), scratch)
    return DuckDBWarehouse(settings, scratch)


def _names(typed: Sequence[str]) -> list[str]:
    """The names in the values of a repeated option, each of which may have several with commas between them."""
    return [name.strip() for argument in typed for name in argument.split(",") if name.strip()]


def _pairings(typed: Sequence[str]) -> list[Pairing]:
    """Parses names of columns. `amount=amount_mxn` is a column that has another name in the target."""
    parts = (name.partition("=") for name in _names(typed))
    return [Pairing(name.strip(), target.strip() or None) for name, _, target in parts]
