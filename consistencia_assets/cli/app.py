"""Declares each command and its options. A function's docstring is the text that `--help` shows.

Each command imports its work only when it is called, so that `--help` answers at once.
"""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from consistencia_assets.cli.exit_codes import COULD_NOT_TELL
from consistencia_assets.cli.help import FOR_INVOICES, Command, Commands
from consistencia_assets.cli.quiet import without_library_warnings
from consistencia_assets.cli.start_up import shorten_start_up
from consistencia_assets.core.errors import describe, full_text
from consistencia_assets.core.foreign import own_words
from consistencia_assets.core.options import parse_separator

app = typer.Typer(
    cls=Commands,
    help="Proves a copy against its source, key by key, and follows what differs until it is mended.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Rfcs = Annotated[
    list[str] | None,
    typer.Option("--rfc", metavar="RFC", help="Only this RFC. May be repeated.", rich_help_panel=FOR_INVOICES),
]
Groups = Annotated[
    list[str] | None, typer.Option("--group", metavar="VALUE", help="Only this value of `group_by`. May be repeated.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
CanaryWait = Annotated[float, typer.Option(metavar="S", help="Seconds to wait for canaries. 0: none.")]
Report = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Every finding (.csv, .xlsx), a report (.md, .html), or what would mend it (.sql)."
    ),
]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to serve at, on 127.0.0.1.")]


class _WithSeveralKeys(TyperCommand):
    """The command `diff`, whose option `--key` takes any number of words. Typer has no such option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Rewrites `--key a b` as `--key a --key b`, but leaves two words for the source and the target."""
        takes_a_value = {name for option in self.params if not getattr(option, "is_flag", True) for name in option.opts}
        # A word is free if it is neither an option nor an option's value.
        is_free = [
            not word.startswith("-") and previous not in takes_a_value for previous, word in pairwise(["", *args])
        ]
        # Two of the free words are the source and the target.
        further_keys = sum(is_free) - 2
        rewritten: list[str] = []
        for word, free in zip(args, is_free, strict=True):
            follows_a_key = rewritten[-2:-1] == ["--key"]
            if free and follows_a_key and further_keys > 0:
                rewritten.append("--key")
                further_keys -= 1
            rewritten.append(word)
        return super().parse_args(ctx, rewritten)


def _separator(typed: str | None) -> str | None:
    """Parses --separator, and reports a mistake as Typer reports one in any other option."""
    try:
        return None if typed is None else parse_separator(typed)
    except ValueError as error:
        raise typer.BadParameter(f"it {error}.") from None


@app.command(cls=_WithSeveralKeys)
def diff(
    source: Annotated[
        str,
        typer.Argument(
            help="A file, a folder or a pattern; app.sqlite#table; dataset.table; SETTING:schema.table; query.sql;"
            " SETTING:query.sql; index:name; an API's api.yaml; or a schema, as dataset.* or SETTING:schema.*."
        ),
    ],
    target: Annotated[str, typer.Argument(help="Its copy, named likewise.")],
    keys: Annotated[
        list[str] | None,
        typer.Option("--key", metavar="COLUMN...", help="The columns that name a row. Default: the primary key."),
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option("--column", metavar="COLUMN", help="Only this one. NAME=OTHER if renamed.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Not this one.")] = None,
    where: Annotated[str | None, typer.Option(metavar="CONDITION", help="Only these rows, on both sides.")] = None,
    tolerances: Annotated[
        list[str] | None, typer.Option("--tolerance", metavar="COLUMN=N", help="Numbers at most N apart are equal.")
    ] = None,
    as_json: AsJson = False,
    out: Report = None,
    decimal_mark: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="For 1.234 in a file that does not show what it means.")
    ] = None,
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="Likewise, for 01/02/2026.")
    ] = None,
    separator: Annotated[
        str | None, typer.Option(metavar="C", callback=_separator, help="Between a CSV's cells, if it is not found.")
    ] = None,
) -> None:
    """Compare two tables, files or schemas. Exits 0 if they are equal, 1 if not, 2 if it could not tell."""
    from consistencia_assets.cli.diff import diff_command
    from consistencia_assets.core.errors import BadRequest
    from consistencia_assets.diffing.request import Request, parse_pairings, parse_tolerance, split_names

    file_format = {"decimal_mark": decimal_mark, "date_order": date_order, "separator": separator}
    if keys and not split_names(keys):
        raise BadRequest("--key needs the name of a column.")
    request = Request(
        key=parse_pairings(split_names(keys or [])),
        columns=parse_pairings(split_names(columns or [])),
        ignore=split_names(ignore or []),
        tolerances=tuple(parse_tolerance(*typed.rpartition("=")[::2]) for typed in split_names(tolerances or [])),
        where=where,
        file_format=file_format,
    )
    raise typer.Exit(diff_command(source, target, request, as_json, out))


@app.command()
def demo(
    story: Annotated[
        Literal["invoices", "shop", "api"],
        typer.Argument(
            help="invoices: a week with an incident. shop: feeds that drift and are mended."
            " api: serves an API whose copy has lost a batch, for you to find and repair."
        ),
    ] = "invoices",
    ui: Annotated[bool, typer.Option(help="Open the Dagster UI on it afterwards.")] = True,
    port: Port = 3000,
) -> None:
    """Run a made-up story through the real jobs. It needs no server and reaches none."""
    from consistencia_assets.cli.demo import serve_api, show_shop, show_week

    if story == "api":
        serve_api(port)
        return
    (show_shop if story == "shop" else show_week)(port if ui else None)


@app.command()
def ui(port: Port = 3000) -> None:
    """Start the Dagster UI and daemon on the configured systems, with schedules and sensors on."""
    from consistencia_assets.cli.ui import serve_configured

    serve_configured(port)


@app.command(cls=Command)
def run(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME...", help="Comparisons, feeds or layers. Without a name, it lists them."),
    ] = None,
    feeds: Annotated[bool, typer.Option("--feeds", help="Every feed in order, as one cycle.")] = False,
    load_only: Annotated[bool, typer.Option("--load-only", help="Of a feed: load, and prove nothing.")] = False,
    accept_deletions: Annotated[
        bool, typer.Option("--accept-deletions", help="Of a feed: go on though many of its rows are gone.")
    ] = False,
    accept_source: Annotated[
        bool, typer.Option("--accept-source", help="Of a feed: go on though its source is another table than before.")
    ] = False,
    date: Annotated[str | None, typer.Option(metavar="DATE", help="The partition. Default: the current.")] = None,
    now: Annotated[
        bool,
        typer.Option("--now", help="Put the present in place of the scheduled time.", rich_help_panel=FOR_INVOICES),
    ] = False,
    start: Annotated[str | None, typer.Option("--from", metavar="TIME", help="Backfill from then.")] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Up to then, excluded.")] = None,
    rfcs: Rfcs = None,
    # A comparison refuses it, with the reason. For an invoice layer it is another name of --rfc.
    groups: Annotated[list[str] | None, typer.Option("--group", hidden=True)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Leave the report untouched.")] = False,
    full: Annotated[
        bool, typer.Option("--full", help="Of ingestion: list the whole index afresh.", rich_help_panel=FOR_INVOICES)
    ] = False,
    as_json: AsJson = False,
    out: Report = None,
) -> None:
    """Run comparisons, feeds or layers. Exits 0 if all is there, 1 if not, 2 if it could not tell."""
    from consistencia_assets.cli.run import Options, run_command

    named = [*(rfcs or []), *(groups or [])]
    options = Options(
        date, now, start, end, named, dry_run, full, load_only, accept_deletions, accept_source, as_json, out
    )
    raise typer.Exit(run_command(names or [], feeds, options))


@app.command()
def discover(
    schema: Annotated[str, typer.Argument(metavar="SETTING:SCHEMA", help="Such as SHOP_URL:public, or a keyspace.")],
    target: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Where the copies go. Default: that of feed_defaults.")
    ] = None,
) -> None:
    """Print a `feeds:` section for the tables that have no feed yet. It changes nothing."""
    from consistencia_assets.cli.discover import discover_command

    discover_command(schema, target)


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show each layer's and each source's health. Exits 0 if no gap is open, 1 if one is, 2 if it cannot tell."""
    from consistencia_assets.cli.status import status_command

    raise typer.Exit(status_command(as_json))


@app.command()
def doctor(alert: Annotated[bool, typer.Option("--alert", help="Also send a test alert.")] = False) -> None:
    """Try each kind of request that a run makes, and show what a run would bill. It changes nothing."""
    from consistencia_assets.cli.doctor import doctor_command

    raise typer.Exit(doctor_command(alert))


@app.command(cls=Command)
def investigate(
    rfcs: Annotated[
        list[str] | None, typer.Argument(metavar="[GROUP]...", help="Only these RFCs.", rich_help_panel=FOR_INVOICES)
    ] = None,
    groups: Groups = None,
    from_last_run: Annotated[
        bool, typer.Option("--from-last-run", help="What the last run saw missing, in place of the open gaps.")
    ] = False,
    layer: Annotated[str | None, typer.Option(metavar="LAYER", help="Default: all.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DATE", help="Tell the incident: every gap open since then, closed or not.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="DATE", help="With --since: as it stood at the end of that day, or that time.")
    ] = None,
    lang: Annotated[Literal["en", "es"], typer.Option(help="With --since: in English or in Spanish.")] = "en",
    anomalies: Annotated[
        bool,
        typer.Option(
            "--anomalies",
            help="List what is surplus, out of date, duplicated or misplaced instead.",
            rich_help_panel=FOR_INVOICES,
        ),
    ] = False,
    details: Annotated[bool, typer.Option("--details", help="Show longer and wider tables than fit a screen.")] = False,
    mended: Annotated[bool, typer.Option("--mended", help="List what the feeds' proofs have mended instead.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Export every row as .csv or .xlsx, or a report as .html.")
    ] = None,
) -> None:
    """Show on one screen what is missing or wrong, what that looks like, and what to do next."""
    from consistencia_assets.cli.investigate import investigate_command

    rfcs = [*(rfcs or []), *(groups or [])]
    if mended:
        from consistencia_assets.cli.feeds import mended_command

        is_mixed = bool(rfcs or from_last_run or until or anomalies)
        mended_command(layer, since, out, has_other_options=is_mixed)
        return
    investigate_command(rfcs or [], from_last_run, layer, out, since, until, lang, anomalies, details)


@app.command(cls=Command)
def reprocess(
    layer: Annotated[str, typer.Option(metavar="LAYER", help="Default: each that has a repair.")] = "",
    groups: Groups = None,
    rfcs: Rfcs = None,
    ids: Annotated[
        list[str] | None,
        typer.Option(
            "--id", metavar="ID", help="Only this invoice, gap or not. May be repeated.", rich_help_panel=FOR_INVOICES
        ),
    ] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="At most this many messages.")] = None,
    tag: Annotated[str | None, typer.Option(help="Names the pass. A new one sends again at once.")] = None,
    load_dts_desde: Annotated[
        str, typer.Option(metavar="DATE", help="Only what was written since then.", rich_help_panel=FOR_INVOICES)
    ] = "",
    anomalies: Annotated[
        bool, typer.Option("--anomalies", help="Also stale and misplaced documents.", rich_help_panel=FOR_INVOICES)
    ] = False,
    canary_wait: CanaryWait = 600,
    publish: Annotated[bool, typer.Option("--publish", help="Send. Otherwise only show the plan.")] = False,
) -> None:
    """Send the open gaps to the pipeline again."""
    from consistencia_assets.cli.repair import reprocess_command

    reprocess_command(
        publish,
        layer=layer,
        groups=groups or [],
        rfcs=rfcs or [],
        ids=ids or [],
        limit=limit,
        tag=tag,
        load_dts_desde=load_dts_desde,
        anomalies=anomalies,
        canary_wait=canary_wait,
    )


@app.command(rich_help_panel=FOR_INVOICES)
def reindex(
    rfcs: Annotated[list[str], typer.Argument(metavar="RFC...")],
    verify: Annotated[bool, typer.Option("--verify", help="Rebuild existing documents, and compare.")] = False,
    apply: Annotated[bool, typer.Option("--apply", help="Write. Otherwise only show the plan.")] = False,
) -> None:
    """Create the RFCs' missing documents from the log. It needs no pipeline, and never overwrites."""
    from consistencia_assets.cli.repair import reindex_command

    raise typer.Exit(reindex_command(rfcs, verify, apply))


@app.command()
def verify(wait: Annotated[bool, typer.Option("--wait", help="Go on while more keep arriving.")] = False) -> None:
    """Close the open gaps that are mended. Exits 0 if none is left, 1 if one is, 2 if it could not tell."""
    from consistencia_assets.cli.repair import verify_command

    raise typer.Exit(verify_command(wait))


@app.command(cls=Command)
def tick(canary_wait: CanaryWait = 600, as_json: AsJson = False) -> None:
    """With no daemon: repair what is due, verify, alert and clean up. Exits 1 if a repair needs you, 2 on a failure."""
    from consistencia_assets.cli.tick import tick_command

    raise typer.Exit(tick_command(canary_wait, as_json))


@app.command(cls=Command)
def ack(
    keys: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY]...", help="A gap's key or id, or a quarantined file's id.")
    ] = None,
    rfcs: Annotated[
        list[str] | None,
        typer.Option(
            "--rfc", metavar="RFC", help="Every gap of this client, later ones too.", rich_help_panel=FOR_INVOICES
        ),
    ] = None,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="VALUE", help="Every gap with this value of `group_by`, later ones too."),
    ] = None,
    layer: Annotated[str, typer.Option(metavar="LAYER", help="Only there. Alone: all its gaps open now.")] = "",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why.")] = "",
    until: Annotated[str, typer.Option(metavar="DATE", help="Its last day. Default: for ever.")] = "",
    by: Annotated[str, typer.Option(metavar="NAME", help="Default: your user name.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take it back.")] = False,
) -> None:
    """Acknowledge gaps, or quarantined files. They are still counted, and cause no exit 1, alert or repair."""
    from consistencia_assets.cli.ack import ack_command
    from consistencia_assets.defs.jobs.ack_job import AckConfig

    named = [*(rfcs or []), *(groups or [])]
    ack_command(
        AckConfig(
            record_keys=[*(keys or [])], groups=[*named], layer=layer, reason=reason, until=until, by=by, undo=undo
        )
    )


@app.command(rich_help_panel=FOR_INVOICES)
def where(
    invoice: Annotated[str, typer.Argument(metavar="UUID|ID", help="In any letter case, bare, in quotes or in a URL.")],
    as_json: AsJson = False,
) -> None:
    """Show one invoice in Syntage, the log, the index and the model, with its gaps and repairs."""
    from consistencia_assets.cli.where import where_command

    raise typer.Exit(where_command(invoice, as_json))


def main() -> None:
    """The entry point of the `consistencia` command."""
    shorten_start_up(sys.argv[1:])
    try:
        with without_library_warnings():
            app()
    except Exception as error:
        from consistencia_assets.cli.printing import complain
        from consistencia_assets.core.settings import Settings, load_leniently

        # Foreign text is shown only if the settings can be read, since they say what is secret.
        settings, _ = load_leniently(Settings)
        complain(settings.redact(full_text(error)) if settings else own_words(describe(error)))
        # Python's own exit code, 1, would read as "an invoice is missing".
        sys.exit(COULD_NOT_TELL)
