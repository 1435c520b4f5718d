"""Finds the files that a user means by a path: one file, those of a folder, or those that a pattern matches."""

import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import IO, TypeVar
from urllib.parse import unquote

from consistencia_assets.systems.files.formats import Unreadable, translating_errors

MOST_FILES = 100_000
WILDCARD = re.compile(r"[*?\[]")
# Spark's markers, checksums, hidden files and Excel's lock files. A folder such as _day=2026-07-01 is a partition.
_IS_NO_DATA = re.compile(r"\.|_[^=]*$|~\$")
# These formats keep files of earlier versions beside the present ones, and only their log tells which are which.
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

Entry = TypeVar("Entry")


class StoredFile(ABC):
    """One file, as it was when it was found."""

    # Its path or URL.
    name: str
    # A text that changes whenever the file is written or replaced.
    version: str
    size: int

    @abstractmethod
    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Opens the file for reading. An error of its storage in the block is raised as `Unreadable`."""

    @abstractmethod
    def has_changed(self) -> bool:
        """Whether a read may have seen something else than `version`."""


class LocalFile(StoredFile):
    def __init__(self, path: Path) -> None:
        """It raises unless the path is a regular file."""
        self._path, self.name = path, str(path)
        with translating_errors(self.name):
            found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise Unreadable(self.name, "it is a pipe or a device. Name a file, or a folder of files.")
        self.version, self.size = (
            f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}",
            found.st_size,
        )

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return self._path.open("rb")

    def has_changed(self) -> bool:
        return not self._path.exists() or LocalFile(self._path).version != self.version


@dataclass
class Found:
    """The files of one side."""

    files: list[StoredFile] = field(default_factory=list)
    # By the name of a file, the columns that its folders give it, as day=2026-07-01 does.
    partitions: dict[str, Mapping[str, str | None]] = field(default_factory=dict)
    # How many files or folders were passed over for their names, and how many files for having no byte.
    hidden: int = 0
    empty: int = 0

    @property
    def version(self) -> str:
        return "\n".join(f"{file.name} {file.version}" for file in self.files)


def find_local(path: Path) -> Found:
    """The files at a path of this machine. A file or folder that has exactly that name comes before any pattern."""
    is_a_pattern = not path.exists() and WILDCARD.search(str(path))
    if not (is_a_pattern or path.is_dir()):
        return Found([LocalFile(path)])
    # The search starts from the longest part of the path that exists, whose own name may have a bracket in it.
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())

    for above in table_roots_above(root.resolve().parts):
        require_no_table_format(str(path), partial(_has_a_match, Path(*above)))

    def entries(entry: Path) -> Mapping[str, Path] | None:
        with translating_errors(str(entry)):
            return {child.name: child for child in entry.iterdir()} if entry.is_dir() else None

    return search(str(path), root, path.relative_to(root).parts, entries, LocalFile)


def _has_a_match(folder: Path, pattern: str) -> bool:
    return any(folder.glob(pattern))


def table_roots_above(folders: Sequence[str]) -> Iterator[Sequence[str]]:
    """The folders that may be the root of a table, if this one is a partition of it or Iceberg's folder `data`."""
    while len(folders) and ("=" in folders[-1] or folders[-1] == "data"):
        folders = folders[:-1]
        yield folders


def require_no_table_format(label: str, has: Callable[[str], bool]) -> None:
    """Raises if a folder is the root of such a table. `has` says whether it has something that a pattern matches."""
    if table_format := next((kind for log, kind in _TABLE_FORMATS.items() if has(log)), None):
        raise Unreadable(label, f"it is a table of {table_format}, which keeps outdated files. Export it first.")


def search(
    label: str,
    root: Entry,
    pattern: Sequence[str],
    entries: Callable[[Entry], Mapping[str, Entry] | None],
    as_file: Callable[[Entry], StoredFile],
) -> Found:
    """The files below `root` that the parts of the pattern match, in any letter case. It raises if there is none.

    `entries` gives what a folder has, by name, and None for a file. `**` matches any number of folders, and a folder
    that matches the whole pattern gives all its files.
    """
    found, seen, hidden = Found(), set[tuple[str, ...]](), set[tuple[str, ...]]()

    def walk(entry: Entry, names: tuple[str, ...], parts: Sequence[str]) -> Iterator[tuple[tuple[str, ...], Entry]]:
        if (children := entries(entry)) is None:
            if set(parts) <= {"**"}:
                yield names, entry
            return
        require_no_table_format(label, children.__contains__)
        if "data" in children and "metadata" in children:
            names_there = entries(children["metadata"]) or ()
            require_no_table_format(label, lambda log: any(fnmatchcase(f"metadata/{one}", log) for one in names_there))
        part, *rest = parts or ["**"]
        if part == "**" and rest:
            yield from walk(entry, names, rest)
        for name, child in sorted(children.items()):
            if not fnmatchcase(name.lower(), part.lower()):
                continue
            if _IS_NO_DATA.match(name) and name[0] != part[0]:
                hidden.add((*names, name))
            else:
                yield from walk(child, (*names, name), parts if part == "**" else rest)

    for names, entry in walk(root, (), pattern):
        if names in seen:
            continue
        seen.add(names)
        if len(seen) > MOST_FILES:
            raise Unreadable(label, f"it has over the limit of {MOST_FILES:,} files. Name fewer, with a pattern.")
        if (file := as_file(entry)).size:
            found.files.append(file)
            found.partitions[file.name] = _partition_of(names[:-1])
        else:
            found.empty += 1
    if not found.files:
        raise Unreadable(label, "it matches no file that has any content. Check the path and the pattern.")
    found.hidden = len(hidden)
    return found


def _partition_of(folders: Sequence[str]) -> dict[str, str | None]:
    """The columns and values that folders named as Hive names them stand for."""
    pairs = (folder.partition("=") for folder in folders)
    return {
        unquote(name): None if value == _NULL_PARTITION else unquote(value)
        for name, is_one, value in pairs
        if name and is_one
    }
