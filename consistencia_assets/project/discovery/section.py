"""Writes the proposed feeds as YAML. Any name from the database is escaped, both in a value and in a comment."""

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from consistencia_assets.core.text import count_of, escape_controls
from consistencia_assets.project.discovery.proposal import Proposal
from consistencia_assets.project.discovery.schema import Discovery
from consistencia_assets.project.feed_defaults import FeedDefaults
from consistencia_assets.project.values import as_tuple
from consistencia_assets.systems.catalog import listed

# Some reader of YAML, such as Dagster's or Terraform's, takes each of these for a boolean or a null.
_NOT_TEXT = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


def feeds_section(discovery: Discovery, defaults: FeedDefaults) -> str:
    """The YAML that `discover` prints, ready to be appended to consistencia.yaml."""
    # The first line is empty, in case this is appended to a file whose last line has no end.
    return "".join(f"{line}\n" for line in ["", *_lines(discovery, defaults)])


def _lines(discovery: Discovery, defaults: FeedDefaults) -> Iterator[str]:
    """The lines of the YAML: comments for the user, and then the section `feeds`."""
    place, proposals = f"{discovery.connection}:{discovery.schema}", discovery.proposals
    if proposals:
        yield _comment(f"{count_of(len(proposals), 'feed')} for {place}, in an order that loads.")
        yield _comment("To keep a column out of the warehouse, add it to its feed's `ignore` before the first load.")
        yield _comment("Secrets and personal data are guessed from the names of columns, so there may be more.")
        yield _comment("With a cursor such as id or created_at, an update arrives only with the next proof.")
        yield _comment("With no cursor, each load reads every row.")
    else:
        yield _comment(f"{place} has no table to add.")
    for reason, names in discovery.left_out.items():
        yield _comment(f"Left out are {reason}: {listed(names, 50)}")
    if proposals:
        yield "feeds:"
    for proposal in proposals:
        keys = _declared_keys(proposal, discovery.connection, defaults)
        yield f"  {_flow_yaml(proposal.name)}:{'' if keys else ' {}'}"
        yield from (f"    {key}: {_flow_yaml(value)}" for key, value in keys.items())
        yield from (f"    {_comment(note)}" for note in proposal.notes)


def _declared_keys(proposal: Proposal, connection: str, defaults: FeedDefaults) -> dict[str, Any]:
    """The YAML keys that the feed must state, with their values: those that differ from what `feed_defaults` gives."""
    keys: dict[str, Any] = {}
    source = {"connection": connection, "table": str(proposal.table)}
    implied = defaults.applied_to(proposal.name, {"key": proposal.key})
    if (defaults.connection or "").upper() != connection:
        keys["source"] = source
    elif implied["source"]["table"] != source["table"]:
        keys["source"] = {"table": source["table"]}
    if implied.get("target") != proposal.target:
        keys["target"] = proposal.target
    if as_tuple(defaults.key) != tuple(proposal.key):
        keys["key"] = proposal.key[0] if len(proposal.key) == 1 else proposal.key
    if implied.get("cursor") != proposal.cursor:
        keys["cursor"] = proposal.cursor
    renamed = {name: other for name, other in proposal.copied.items() if name != other}
    others = {"ignore": proposal.ignore, "rename": renamed, "references": proposal.references}
    return keys | {key: value for key, value in others.items() if value}


def _flow_yaml(value: Any) -> str:
    """The value as YAML on one line. A text gets quotes unless every reader of YAML would take it for text."""
    if value is None:
        return "null"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow_yaml(key)}: {_flow_yaml(one)}" for key, one in value.items()) + "}"
    if not isinstance(value, str):
        return f"[{', '.join(map(_flow_yaml, value))}]"
    if re.fullmatch(r"[A-Za-z_][\w.]*", value, re.ASCII) and value.lower() not in _NOT_TEXT:
        return value
    quote = "'" if value.isprintable() else '"'
    return str(yaml.safe_dump(value, default_style=quote, allow_unicode=True, width=sys.maxsize)).strip()


def _comment(text: str) -> str:
    return f"# {escape_controls(text)}"
