"""Files for a test to compare, and what a file reads as."""

import json
from functools import cache
from zipfile import ZipFile

import openpyxl
import xlwt

from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.systems.files.file import File
from consistencia_assets.systems.side import Selected, Selection


def write(world, name, content, encoding="utf-8"):
    (world.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return name


def write_book(world, name="book.xlsx", **sheets):
    """A cell is a value, or a value and its format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for line, row in enumerate(rows, 1):
            for column, given in enumerate(row, 1):
                cell = sheet.cell(line, column, given[0] if isinstance(given, tuple) else given)
                if isinstance(given, tuple):
                    cell.number_format = given[1]
    book.save(world.folder / name)
    return name


def write_old_book(world, name="book.xls", **sheets):
    """As `write_book`, in the format of Excel 97."""
    book = xlwt.Workbook()
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        for line, row in enumerate(rows):
            for column, given in enumerate(row):
                value, number_format = given if isinstance(given, tuple) else (given, "General")
                sheet.write(line, column, value, _old_style(number_format))
    book.save(world.folder / name)
    return name


@cache
def _old_style(number_format):
    return xlwt.easyxf(num_format_str=number_format)


def edit_book(world, name, *replacements):
    """For what only other programs write."""
    with ZipFile(world.folder / name) as archive:
        parts = {part: archive.read(part).decode() for part in archive.namelist()}
    for old, new in replacements:
        [part] = [part for part, text in parts.items() if old in text]
        parts[part] = parts[part].replace(old, new)
    with ZipFile(world.folder / name, "w") as archive:
        for part, text in parts.items():
            archive.writestr(part, text)
    return name


def select(fields, kind=None):
    return Selection(tuple(Selected(field, kind or field.cell_kind or field.kind) for field in fields), 1)


def read(world, name, kind=None, **options):
    """By column, each as `kind` or else as what it spells."""
    side, systems = File(world.folder / name, **options), world.systems()
    fields = side.fields(systems)
    batches = list(side.batches(systems, select(fields, kind)))
    return {field.name: [one for batch in batches for one in batch[n].to_pylist()] for n, field in enumerate(fields)}


def diff(world, source, target, *options):
    """The counts of findings that are not zero."""
    result = world.cli("diff", source, target, "--json", "--key", "id", *options)
    assert result.returncode in (0, 1), result.stderr
    found = json.loads(result.stdout)
    assert found["source_rows"]
    return some_findings(found)


def some_findings(told):
    """Of what `--json` prints."""
    return {name: told[name] for name in (*KINDS, "pending", "by_column") if told[name]}
