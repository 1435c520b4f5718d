"""The command line. Each command imports its work when called, so that `--help` answers at once."""

import sys
from typing import Annotated

import typer

from consistencia_assets.cli.exit_codes import COULD_NOT_TELL
from consistencia_assets.core.errors import ConsistenciaError

app = typer.Typer(
    help="Finds every invoice lost between Syntage, the log, the index and the model, and gets it repaired.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Rfcs = Annotated[
    list[str] | None, typer.Option("--rfc", metavar="RFC", help="Only this RFC. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The UI's port, on 127.0.0.1.")]


@app.command()
def demo(
    ui: Annotated[bool, typer.Option(help="Open the Dagster UI on the week afterwards.")] = True,
    port: Port = 3000,
) -> None:
    """Run a made-up week with an incident. It needs no server and reaches none."""
    from consistencia_assets.cli.demo import show_demo

    show_demo(port if ui else None)


@app.command()
def ui(port: Port = 3000) -> None:
    """Start the Dagster UI and daemon on the configured systems, with schedules and sensors on."""
    from consistencia_assets.cli.ui import serve_configured

    serve_configured(port)


@app.command()
def run(
    layer: Annotated[str, typer.Argument(help="ingestion, source, transform or items.")],
    date: Annotated[
        str | None, typer.Option(metavar="DATE", help="The partition. Default: the current.")
    ] = None,
    now: Annotated[
        bool, typer.Option("--now", help="Put the present in place of the scheduled time.")
    ] = False,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Backfill from then.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Up to then, excluded.")] = None,
    rfcs: Rfcs = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Leave the report untouched.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare a layer. Exits 0 if nothing is missing, 1 if something is, 2 if it could not tell."""
    from consistencia_assets.cli.run import run_command

    raise typer.Exit(run_command(layer, date, now, start, end, rfcs or [], dry_run, as_json))


def main() -> None:
    try:
        app()
    except Exception as error:
        from consistencia_assets.cli.printing import complain

        # Python's own exit code, 1, would read as "an invoice is missing".
        expected = isinstance(error, ConsistenciaError | OSError)
        complain(str(error) if expected else f"Unexpected {type(error).__name__}: {error}")
        sys.exit(COULD_NOT_TELL)
