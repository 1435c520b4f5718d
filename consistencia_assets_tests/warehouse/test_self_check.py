"""A version of sqlglot that translates a query to another meaning is refused before it gives any result."""

import pytest

from consistencia_assets.warehouse import self_check
from consistencia_assets_tests.support.files import write
from consistencia_assets_tests.support.googlesql import analyze
from consistencia_assets_tests.support.world import one_error


@pytest.mark.parametrize(
    ("right", "wrong", "named"),
    [
        ("(nine - three) //", "nine - three //", "DIV"),
        ("DECIMAL(38, 9)", "DECIMAL", "NUMERIC"),
        ("EPOCH_US", "ABSENT", "UNIX_MICROS"),
    ],
)
def test_a_translation_with_another_meaning_is_refused_by_name(world, monkeypatch, right, wrong, named):
    translate = self_check.transpile
    monkeypatch.setattr(self_check, "transpile", lambda *given: translate(*given).replace(right, wrong))
    monkeypatch.setattr(self_check, "_has_passed", False)
    side = write(world, "a.csv", "id\n1\n")
    said = one_error(world.cli("diff", side, side))
    assert (f"gives {named}" in said, "sqlglot 3" in said) == (True, True)


@pytest.mark.slow
def test_each_probe_is_valid_googlesql():
    for probe in self_check.PROBES.values():
        analyze(f"SELECT {probe} FROM ({self_check._ONE_ROW})", {}, {})
