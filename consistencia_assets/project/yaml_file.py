"""Reads and validates consistencia.yaml.

Each mistake is reported with its line, and never with its value, which may be a secret.
"""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import yaml
from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError

from consistencia_assets.core.errors import Refused
from consistencia_assets.project import sections
from consistencia_assets.project.api import ForEachSpec
from consistencia_assets.project.declaration import Declaration
from consistencia_assets.project.feed_defaults import FeedDefaults
from consistencia_assets.project.feeds import FeedCycleSpec, FeedSourceSpec, FeedSpec
from consistencia_assets.project.repair import RepairSpec
from consistencia_assets.project.sides import SideSpec
from consistencia_assets.project.values import Unquoted

_MOST_BYTES = 10**6
# The parser calls itself for each level, and Python would stop it at a few hundred.
_MOST_LEVELS = 100
# The model of the section that each key opens, for suggesting the right name in place of a misspelt one.
_SECTIONS: dict[str, type[BaseModel]] = {
    "source": SideSpec,
    "target": SideSpec,
    "for_each": ForEachSpec,
    "repair": RepairSpec,
    "window": sections.WindowSpec,
    "feed_cycle": FeedCycleSpec,
    "feed_defaults": FeedDefaults,
    "layers": sections.LayersSpec,
}
# The same for the keys under which a name of the user's comes first, and then the section.
_NAMED_SECTIONS: dict[str, type[BaseModel]] = {
    "comparisons": sections.ComparisonSpec,
    "columns": sections.ColumnSpec,
    "layers": sections.LayerSpec,
    "feeds": FeedSpec,
}

Model = TypeVar("Model", bound=BaseModel)


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """A YAML loader that limits nesting, and reads every scalar except null as text.

    YAML 1.1 would read a column called `no` or `on` as a boolean, `2026-01-01` as a date, and `010` as 8.
    """

    level = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self.level += 1
        if self.level > _MOST_LEVELS:
            raise RecursionError
        node = super().compose_node(parent, index)
        self.level -= 1
        return node


for _tag in ("bool", "timestamp", "float", "int"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: Unquoted(loader.construct_scalar(node)))


def read_declaration(path: Path) -> Declaration:
    """The declaration in the file, which may also be a Component's defs.yaml.

    If the file has mistakes, this raises Refused with the first five.
    """
    content, root, problems = _parse(path)
    # In the defs.yaml of our Dagster Component, the declaration is under `attributes`.
    if isinstance(content, dict) and content.keys() >= {"type", "attributes"}:
        problems += [
            (key.start_mark.line + 1, f"`{key.value}` should be indented under `attributes`")
            for key, _ in root.value
            if key.value in Declaration.model_fields
        ]
        content, root = _fill_templates(content["attributes"], path), _child(root, "attributes")[1]
        # A Component has only the invoice layers that it names, so one without `layers` has none.
        content = {"layers": {}, **content} if isinstance(content, dict) else content
    return _validated(Declaration, path, content, root, problems)


def read_side(path: Path) -> SideSpec:
    """The side in a file that has only what a comparison's `source` would have. `diff` takes an API in this way."""
    return _validated(SideSpec, path, *_parse(path))


def _parse(path: Path) -> tuple[Any, Any, list[tuple[int, str]]]:
    """The file's content, its root node, and the line and the complaint for each key that it repeats."""
    if path.stat().st_size > _MOST_BYTES:
        raise Refused(f"{path} is over 1 MB, which no declaration needs.")
    try:
        root = yaml.compose(path.read_bytes(), _Loader)
        problems = list(_repeated_keys(root, set()))
        content = (root and _Loader("").construct_document(root)) or {}
    except RecursionError:
        raise Refused(
            f"{path} is nested over the limit of {_MOST_LEVELS} levels, which no declaration needs."
        ) from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1} of {path}" if mark else str(path)
        remedy = "Indent with spaces, save it as UTF-8, and put a schedule or a condition in quotes."
        raise Refused(f"{where} is not valid YAML. {remedy}") from None
    return content, root, problems


def _validated(
    model: type[Model], path: Path, content: Any, root: yaml.Node | None, problems: list[tuple[int, str]]
) -> Model:
    """The content as that model. It raises if the model finds mistakes, or if `problems` has some already."""
    try:
        declared = model.model_validate(content)
    except ValidationError as error:
        problems = [*problems, *_describe_errors(error, root, model)]
    if problems:
        raise Refused(" ".join(f"Line {line} of {path}: {text}." for line, text in sorted(problems)[:5]))
    return declared


def _fill_templates(content: Any, path: Path) -> Any:
    """Replaces each `{{ env.NAME }}` in the content with that setting. Only Dagster can fill in its other templates."""
    settings = {**dotenv_values(".env"), **os.environ}

    def value(template: re.Match[str]) -> str:
        name = re.fullmatch(r"""\s*env(?:\.(\w+)|\(["'](\w+)["']\))\s*""", template[1])
        if not name:
            raise Refused(f"{path} has a template other than {{{{ env.NAME }}}}, which only Dagster can fill in.")
        if (found := settings.get(name[1] or name[2])) is None:
            raise Refused(f"{path} needs {name[1] or name[2]}. Set it in the environment or in .env.")
        return found

    def fill(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: fill(one) for key, one in part.items()}
        if isinstance(part, list):
            return list(map(fill, part))
        return re.sub(r"\{\{(.*?)\}\}", value, part) if isinstance(part, str) and "{{" in part else part

    return fill(content)


def _repeated_keys(node: yaml.Node | None, visited: set[int]) -> Iterator[tuple[int, str]]:
    """The line and the complaint for each key that a mapping has twice.

    The parser keeps only the last, so a comparison that was copied and not renamed would vanish. `visited` has the ids
    of the nodes that were seen, so that one which a YAML alias repeats is searched only once.
    """
    if isinstance(node, yaml.MappingNode) and id(node) not in visited:
        visited.add(id(node))
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                remedy = ". Move the feeds below it to the first `feeds`, and delete it" if key.value == "feeds" else ""
                yield key.start_mark.line + 1, f"`{key.value}` is given twice{remedy}"
            seen.add(str(key.value))
            yield from _repeated_keys(value, visited)


def _describe_errors(error: ValidationError, root: yaml.Node | None, model: type[BaseModel]) -> list[tuple[int, str]]:
    """The line and the complaint for each of Pydantic's errors.

    A union gives an error for each of its branches, so of the errors within one key, only the deepest are kept.
    """
    found: dict[tuple[str, ...], tuple[int, str]] = {}
    for problem in error.errors():
        line, keys = _locate(root, problem["loc"])
        last, name = str(problem["loc"][-1]) if problem["loc"] else "", ".".join(keys) or "the file"
        # Pydantic ends the location with "[key]" when a mapping's key is wrong, and not its value.
        if problem["type"] == "extra_forbidden" or last == "[key]":
            found[keys] = line, f"`{keys[-1]}` is not known here. {_suggest_name(keys, model)}"
        elif problem["type"] == "missing":
            found.setdefault(keys, (line, f"`{name}` needs `{last}`"))
        else:
            text = problem["msg"].removeprefix("Value error, ").removeprefix("Input ").partition(" or instance")[0]
            found.setdefault(keys, (line, f"`{name}` {text.replace('dictionary', 'mapping')}"))
    return [
        problem_found
        for keys, problem_found in found.items()
        if not any(other[: len(keys)] == keys != other for other in found)
    ]


def _locate(node: yaml.Node | None, location: Sequence[Any]) -> tuple[int, tuple[str, ...]]:
    """The line of one of Pydantic's errors in the file, and the keys that lead there.

    The error's location also has parts that the file does not have, such as the name of a union's branch. Those are
    skipped.
    """
    line, keys = 1, []
    for part in map(str, location):
        key, value = _child(node, part)
        if key:
            line, node = key.start_mark.line + 1, value
            keys.append(part)
    return line, tuple(keys)


def _child(node: yaml.Node | None, name: str) -> tuple[yaml.Node | None, yaml.Node | None]:
    """The nodes of the key `name` and of its value in a mapping, or two Nones if there is no such key."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next(((key, value) for key, value in pairs if key.value == name), (None, None))


def _suggest_name(keys: Sequence[str], of_the_file: type[BaseModel]) -> str:
    """A sentence that names the known key which is most like the last of `keys`, the path to an unknown one."""
    parent, grandparent = ["", "", *keys][-2], ["", "", *keys][-3]
    section = _NAMED_SECTIONS.get(grandparent) or _SECTIONS.get(parent) or of_the_file
    # A path of four keys is feeds.<name>.source.<unknown>, and a feed's source has other keys than a comparison's.
    if keys[0] == "feeds" and len(keys) == 4:
        section = FeedSourceSpec
    elif keys[:-1] == ("layers", "items"):
        section = sections.ItemsSpec
    names = [field.alias or name for name, field in section.model_fields.items()]
    nearest = difflib.get_close_matches(keys[-1].lower(), names, 1, cutoff=0)
    return f"The nearest name is `{nearest[0]}`" if nearest else "It takes no options"
