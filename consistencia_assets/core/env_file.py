"""Reads a `.env` file strictly, because a line that is skipped or misread would silently leave a default in force."""

import difflib
import io
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.main import resolve_variables
from dotenv.parser import Binding, parse_stream

# These three are ratios of difflib's, from 0 to 1. A name this similar to a setting's is a typing mistake, as
# WINDOWS_DAYS is for WINDOW_DAYS.
_SIMILARITY_OF_A_TYPO = 0.94
# A name this similar may be another program's, as GCP_PROJECT may be. It is accepted if our setting is set too.
_SIMILARITY_OF_A_NEAR_MISS = 0.8
# If the first words of two names are less similar than this, they name different systems, as ES_PASSWORD and
# ELK_PASSWORD do.
_SIMILARITY_OF_FIRST_WORDS = 0.75
# We share these settings with Dagster and Google, which have many other variables with similar names.
_SHARED_NAMES = re.compile(r"DAGSTER_\w+|GOOGLE_\w+|\w+_EMULATOR_HOST")

# Finds the name that a malformed line starts with, also after a shell's `export`, `set` or `$env:`.
_LEADING_NAME = re.compile(r"^\W*(?:(?:export|set|env)[\s:]+)?(\w+)", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"^\s*(?:export\s+)?(\w+)\s*=", re.MULTILINE)
# Finds a second assignment on one line, as in `A=1 B=2`.
_LATER_ASSIGNMENT = re.compile(r"\s(\w+)=")


@dataclass(frozen=True)
class Problem:
    """A mistake in the file, described for the person who wrote it."""

    # The setting's name in upper case, or None if the line names none of our settings.
    setting: str | None
    text: str


@dataclass
class EnvFile:
    """What a `.env` file holds. The keys of its dictionaries are names in upper case."""

    # The values of our settings.
    values: dict[str, str] = field(default_factory=dict)
    # The values of all other names in the file.
    others: dict[str, str] = field(default_factory=dict)
    # The line on which each of our settings is set.
    lines: dict[str, int] = field(default_factory=dict)
    # Each value as a program that expands `${NAME}`, such as Dagster, would read it. We expand nothing.
    expanded: dict[str, str | None] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def read_env_file(path: Path, names: Collection[str]) -> EnvFile:
    """Reads the file, given the `names` of our settings. A missing file counts as an empty one.

    The text of a problem never quotes a value, or a line that names no setting, since either may be a secret.
    """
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
    """The line on which the assignment starts. The parser's own number is that of the blank lines before it."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")


def _problems(binding: Binding, names: Collection[str], assigned: Collection[str]) -> Iterator[Problem]:
    """The mistakes in one assignment. `assigned` has every name that is set in the file or in the environment."""
    if not (binding.key or binding.error):  # The line is a comment.
        return
    name, value, typed = (binding.key or "").upper(), binding.value, binding.original.string
    if _is_malformed(binding, names):
        leading = _LEADING_NAME.match(typed)
        setting = leading[1].upper() if leading and leading[1].upper() in names else None
        yield Problem(setting, f"cannot be read. Write it as {setting or 'NAME'}=value, and close any quote")
    # A quote that is left open makes the following lines part of this value.
    elif swallowed := [
        match for match in _ASSIGNMENT.findall((value or "").partition("\n")[2]) if match.upper() in names
    ]:
        setting = swallowed[0].upper()
        yield Problem(setting, f"opens a quote that takes in the line of {setting}. Close the quote")
    elif later := [match for match in _LATER_ASSIGNMENT.findall(value or "") if match in names and _is_unquoted(typed)]:
        yield Problem(later[0], f"has {later[0]} after another value. Give it a line of its own")
    elif name not in names:
        yield from _near_misses(name, names, assigned)
    elif value and re.fullmatch("[\u2018\u2019\u201c\u201d].*[\u2018\u2019\u201c\u201d]", value):
        yield Problem(name, f"has {name} in curly quotes. Use straight ones, or none")
    elif value and _was_unescaped(value, typed):
        yield Problem(name, f"has a backslash that the quotes around {name} would change. Leave the quotes out")


def _was_unescaped(value: str, typed: str) -> bool:
    """Whether the parser changed the value that was typed, other than by dropping the backslash before a quote."""
    with_escaped_quotes = [value.replace(quote, f"\\{quote}") for quote in "'\""]
    return not any(form in typed for form in (value, *with_escaped_quotes))


def _is_unquoted(typed: str) -> bool:
    """Whether the value in a line such as `NAME=value` starts without a quote."""
    return not typed.partition("=")[2].lstrip().startswith(("'", '"'))


def _is_malformed(binding: Binding, names: Collection[str]) -> bool:
    """Whether the line is no valid assignment.

    The parser alone cannot tell: it takes `WINDOW_DAYS:30`, or the second half of a secret that was wrapped onto two
    lines, for a name without a value.
    """
    if binding.error or not binding.key:
        return True
    # A name with no value is a mistake, unless it looks like another program's variable: Docker passes a variable
    # through by its name alone.
    if binding.value is None:
        return binding.key in names or not re.fullmatch(r"[A-Z][A-Z0-9_]*", binding.key)
    return not re.fullmatch(r"[\w.-]+", binding.key)


def _near_misses(name: str, names: Collection[str], assigned: Collection[str]) -> Iterator[Problem]:
    """A problem for each of our settings that the unknown `name` was probably meant to be."""
    with_underscores = re.sub(r"[.-]", "_", name)
    for variant in (with_underscores.removeprefix("CONSISTENCIA_"), with_underscores):
        for ours in difflib.get_close_matches(variant, names, n=2, cutoff=_SIMILARITY_OF_A_NEAR_MISS):
            mistake = f"sets {name}, which is no setting (did you mean {ours}?)"
            if difflib.get_close_matches(variant, [ours], cutoff=_SIMILARITY_OF_A_TYPO):
                yield Problem(ours, mistake)
            elif ours not in assigned and not _is_another_programs(variant, ours):
                yield Problem(ours, f"{mistake}. If it is another program's, add a line for {ours}, even an empty one")


def _is_another_programs(name: str, ours: str) -> bool:
    """Whether `name`, though similar to our setting `ours`, probably belongs to another program."""
    # A name that differs only in its underscores, or in the order of its letters, is a mistyped form of ours.
    if name.replace("_", "") == ours.replace("_", "") or sorted(name) == sorted(ours):
        return False
    first_words = difflib.SequenceMatcher(None, name.partition("_")[0], ours.partition("_")[0])
    return bool(_SHARED_NAMES.fullmatch(ours)) or first_words.ratio() < _SIMILARITY_OF_FIRST_WORDS
