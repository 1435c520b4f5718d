"""Reads a `.env` file strictly: a line that is skipped or misread would leave a default in force, in silence."""

import difflib
import io
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.main import resolve_variables
from dotenv.parser import Binding, parse_stream

# By difflib's ratio. A name this close is a typing mistake, as WINDOWS_DAYS is.
_MISTYPED = 0.94
# One this close may be another program's, as GCP_PROJECT is. It passes if ours is set too.
_SIMILAR = 0.8
# A first word that is less alike names another system, as in ES_PASSWORD.
_SAME_FIRST_WORD = 0.75
# We share these names with Dagster and Google, which have many like them.
_SHARED = re.compile(r"DAGSTER_\w+|GOOGLE_\w+|\w+_EMULATOR_HOST")

_LEADING_NAME = re.compile(r"^\W*(?:(?:export|set|env)[\s:]+)?(\w+)", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"^\s*(?:export\s+)?(\w+)\s*=", re.MULTILINE)
_LATER_ASSIGNMENT = re.compile(r"\s(\w+)=")


@dataclass(frozen=True)
class Problem:
    # In upper case. None if the line names none of our settings.
    setting: str | None
    text: str


@dataclass
class EnvFile:
    """By names in upper case."""

    values: dict[str, str] = field(default_factory=dict)
    # Every other name in the file.
    others: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    # What a program that expands `${NAME}` makes of each value.
    expanded: dict[str, str | None] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_env_file(path: Path, names: Collection[str]) -> EnvFile:
    """No problem quotes a value, or a line that names no setting: either may be a secret."""
    found = EnvFile()
    # A virtual environment is often called .env too.
    if not path.exists() or path.is_dir():
        return found
    try:
        bindings = list(parse_stream(io.StringIO(path.read_text(encoding="utf-8-sig"))))
    except UnicodeError:
        return EnvFile(problems=[Problem(None, f"The {path} file is not UTF-8. Save it as UTF-8")])
    assigned = {binding.key.upper() for binding in bindings if binding.key and binding.value is not None}
    assigned |= os.environ.keys()
    for binding in bindings:
        line, name = _line_number(binding), (binding.key or "").upper()
        if problem := next(_problems(binding, names, assigned), None):
            found.problems.append(Problem(problem.setting, f"Line {line} of {path} {problem.text}"))
        elif name in names and binding.value is not None:
            found.values[name], found.lines[name] = binding.value, line
        elif binding.value is not None:
            found.others[name] = binding.value
    pairs = [(binding.key, binding.value) for binding in bindings if binding.key]
    found.expanded = {name.upper(): value for name, value in resolve_variables(pairs, override=True).items()}
    return found


def _line_number(binding: Binding) -> int:
    """The parser counts a binding from the blank lines before it."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")


def _problems(binding: Binding, names: Collection[str], assigned: Collection[str]) -> Iterator[Problem]:
    if not (binding.key or binding.error):  # A comment.
        return
    name, value, typed = (binding.key or "").upper(), binding.value, binding.original.string
    if _is_malformed(binding, names):
        leading = _LEADING_NAME.match(typed)
        setting = leading[1].upper() if leading and leading[1].upper() in names else None
        yield Problem(setting, f"cannot be read. Write it as {setting or 'NAME'}=value, and close any quote")
    elif swallowed := [one for one in _ASSIGNMENT.findall((value or "").partition("\n")[2]) if one.upper() in names]:
        setting = swallowed[0].upper()
        yield Problem(setting, f"opens a quote that takes in the line of {setting}. Close the quote")
    elif later := [one for one in _LATER_ASSIGNMENT.findall(value or "") if one in names and _is_unquoted(typed)]:
        yield Problem(later[0], f"has {later[0]} after another value. Give it a line of its own")
    elif name not in names:
        yield from _near_misses(name, names, assigned)
    elif value and re.fullmatch("[\u2018\u2019\u201c\u201d].*[\u2018\u2019\u201c\u201d]", value):
        yield Problem(name, f"has {name} in curly quotes. Use straight ones, or none")
    elif value and not any(value.replace(quote, f"\\{quote}") in typed for quote in "'\"") and value not in typed:
        yield Problem(name, f"has a backslash that the quotes around {name} would change. Leave the quotes out")


def _is_unquoted(typed: str) -> bool:
    return not typed.partition("=")[2].lstrip().startswith(("'", '"'))


def _is_malformed(binding: Binding, names: Collection[str]) -> bool:
    """The parser takes `WINDOW_DAYS:30`, or the second half of a wrapped key, for a name without a value."""
    if binding.error or not binding.key:
        return True
    if binding.value is None:  # Docker passes a variable through by its name alone.
        return binding.key in names or not re.fullmatch(r"[A-Z][A-Z0-9_]*", binding.key)
    return not re.fullmatch(r"[\w.-]+", binding.key)


def _near_misses(name: str, names: Collection[str], assigned: Collection[str]) -> Iterator[Problem]:
    plain = re.sub(r"[.-]", "_", name)
    for spelling in (plain.removeprefix("CONSISTENCIA_"), plain):
        for ours in difflib.get_close_matches(spelling, names, n=2, cutoff=_SIMILAR):
            mistake = f"sets {name}, which is no setting (did you mean {ours}?)"
            if difflib.get_close_matches(spelling, [ours], cutoff=_MISTYPED):
                yield Problem(ours, mistake)
            elif ours not in assigned and not _is_another_programs(spelling, ours):
                yield Problem(ours, f"{mistake}. If it is another program's, add a line for {ours}, even an empty one")


def _is_another_programs(name: str, ours: str) -> bool:
    if name.replace("_", "") == ours.replace("_", "") or sorted(name) == sorted(ours):
        return False
    first_words = difflib.SequenceMatcher(None, name.partition("_")[0], ours.partition("_")[0])
    return bool(_SHARED.fullmatch(ours)) or first_words.ratio() < _SAME_FIRST_WORD
