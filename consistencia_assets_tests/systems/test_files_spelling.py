"""Numbers, dates and booleans, however they are written. What may mean two things is never guessed."""

import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets_tests.support.files import diff, read, write
from consistencia_assets_tests.support.world import one_error


def column(world, cells, kind=None, **options):
    text = "id;x\n" + "".join(f"k;{cell}\n" for cell in cells)
    return read(world, write(world, "a.csv", text), kind, **options)["x"]


SPELLINGS = [
    {"1.234,5": "1234.5", "1.234": "1234", "-0,25": "-0.25", "1.000.000": "1000000", "1,5E+3": "1.5E+3"},
    {"1,234.5": "1234.5", "1,234": "1234", "1.234": "1.234", "$1,000": "1000", "-$5.00": "-5.00"},
    {"1 234,5": "1234.5", "1\u00a0234": "1234", "1'234.5": "1234.5", " 7 ": "7", " ": None, "+3": "3"},
    {"(5.50)": "-5.50", "5.50-": "-5.50", "\N{MINUS SIGN}5": "-5", "0.123": "0.123"},
    {"27/07/2026": "2026-07-27", "1/2/2026": "2026-02-01", "01.02.2026": "2026-02-01", "3/4/99": "1999-04-03"},
    {"7/27/2026": "2026-07-27", "1/2/26": "2026-01-02", "2026/7/4": "2026-07-04"},
    {"27-Jul-26": "2026-07-27", "3 de enero de 2026": "2026-01-03", "Aug 5, 2026": "2026-08-05"},
    {"05/05/2026": "2026-05-05"},
    {"27/07/2026 2:30 p. m.": "2026-07-27 14:30:00", "27/07/2026 12:05:09 AM": "2026-07-27 00:05:09"},
    {"2026-07-27T14:30:00,5-0600": "2026-07-27 14:30:00.5-06:00", "2026-07-27 9:00 UTC": "2026-07-27 09:00:00"},
    {"9:05": "09:05:00", "2:30 PM": "14:30:00"},
    {"SÍ": "true", "no": "false", "VERDADERO": "true", "Falso": "false", "Yes": "true", "FALSE": "false"},
]


@pytest.mark.parametrize("spelling", SPELLINGS, ids=lambda spelling: next(iter(spelling)))
def test_a_column_is_respelt_as_what_all_its_cells_spell(world, spelling):
    assert column(world, spelling) == list(spelling.values())


@pytest.mark.parametrize("cells", [["01,5", "2,5"], ["1.2.10"], ["1,5", "n/a"], ["F", "S"], ["31/02/2026"], ["1,23,4"]])
def test_codes_and_mixed_columns_stay_text(world, cells):
    assert column(world, cells) == cells


def test_a_cell_that_spells_no_such_value_stays_as_it_is(world):
    assert column(world, ["1,5", "n/a", "5 kg", "(-5)"], "decimal") == ["1.5", "n/a", "5 kg", "(-5)"]
    assert column(world, ["27/07/2026 25:00", "soon"], "timestamp") == ["27/07/2026 25:00", "soon"]


@pytest.mark.parametrize(
    ("cells", "message", "option", "meant"),
    [
        (["5", "1.234"], "line 3: x can be read in two ways", {"decimal_mark": "comma"}, "1234"),
        (["1,5", "2.5", "1,234"], "line 4: x can be read in two ways", {"decimal_mark": "comma"}, "1.234"),
        (["01/02/2026"], "can be read in two ways", {"date_order": "month-first"}, "2026-01-02"),
    ],
)
def test_what_may_mean_two_things_is_refused_until_the_user_says_which(world, cells, message, option, meant):
    with pytest.raises(SystemFault, match=message):
        column(world, cells)
    assert column(world, cells, **option)[-1] == meant


def test_the_command_takes_the_answer_that_its_refusal_asks_for(world):
    clean = write(world, "a.csv", "id,day,n\n1,2026-02-01,1234\n")
    other = write(world, "b.csv", "id;day;n\n1;01/02/2026;1.234\n")
    assert "--date-order day-first or month-first" in one_error(world.cli("diff", clean, other, "--key", "id"))
    assert diff(world, clean, other, "--date-order", "day-first", "--decimal-mark", "comma") == {}
    assert diff(world, clean, other, "--ignore", "day", "--decimal-mark", "point")["by_column"] == {"n": 1}


def test_the_files_other_columns_show_what_a_cell_means(world):
    found = read(world, write(world, "a.csv", "n;m;day;other\n1.234;0,5;01/02/2026;13/02/2026\n"))
    assert (found["n"], found["day"]) == (["1234"], ["2026-02-01"])


def test_between_commas_a_point_is_decimal_unless_the_file_has_decimal_commas(world):
    assert read(world, write(world, "a.csv", "id,n\n1,1.234\n"))["n"] == ["1.234"]
    for rows in ('1,1.234,"0,5"', '1,"1,234",5'):
        with pytest.raises(SystemFault, match="--decimal-mark"):
            read(world, write(world, "a.csv", f"id,n,m\n{rows}\n"))


def test_numbers_stand_for_booleans_and_dates_only_where_that_is_certain(world):
    clean = write(world, "a.csv", "id,ok,day\n1,true,2026-07-27\n2,false,2026-07-28\n")
    other = write(world, "b.csv", "id,ok,day\n1,1,20260727\n2,1,20260728\n")
    assert diff(world, clean, other)["by_column"] == {"ok": 1}
    serial = write(world, "c.csv", "id,ok,day\n1,1,46230\n")
    assert "line 2: day has a number" in one_error(world.cli("diff", clean, serial, "--key", "id"))
