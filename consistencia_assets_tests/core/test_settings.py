import re
from pathlib import Path

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, load


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_dotenv_from_windows_reads_like_a_clean_one():
    lines = ["window_days = 30 ", 'SYNTAGE_ROUTE="Taxpayers"', "ELK_INDICES=Invoices, invoices-*", "ELK_HOST=", "X=1"]
    Path(".env").write_text("\r\n".join([*lines, "BQ_MAX_BYTES_BILLED=5 gb", "REPROCESS_APPLY=True"]), "utf-8-sig")
    settings = load(Settings)
    assert (settings.window_days, settings.syntage_route, settings.elk_host) == (30, "taxpayers", None)
    assert (settings.elk_indices, settings.bq_max_bytes_billed) == ("invoices,invoices-*", 5 * 10**9)
    assert settings.reprocess_apply


def test_a_dotenv_in_another_encoding_is_named():
    Path(".env").write_text("WINDOW_DAYS=30", "utf-16")
    with pytest.raises(Refused, match="Save it as UTF-8"):
        load(Settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WINDOW_DAYS", "ninety"),
        ("WINDOW_DAYS", "0"),
        ("SETTLE_BUFFER_HOURS", "-1"),
        ("SETTLE_BUFFER_HOURS", "nan"),
        ("ELK_RETENTION_DAYS", "-90"),
        ("LOG_TABLE", "invoices"),
        ("LOG_TABLE", "a.b`; DROP TABLE x; --"),
        ("REPORT_DATASET", 'report"'),
        ("ELK_HOST", "user:hunter2@index:9200"),
        ("ELK_HOST", "https://user:123#hunter2@index:9200"),
        ("ELK_HOST", "https://user:123/hunter2@index:9200"),
        ("ELK_CA_CERTS", "absent.pem"),
        ("ELK_PASSWORD", "hunter2"),
        ("SYNTAGE_API_KEY", "hunter2\nX-Other: 1"),
        ("SYNTAGE_URL", "https://user:hunter2@api.invalid"),
        ("SOURCE_METHOD", "guess"),
        ("CONSISTENCIA_NOW", "yesterday"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_repeated(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(Refused, match=name) as refusal:
        load(Settings)
    assert "hunter2" not in str(refusal.value)


def test_the_clock_cannot_be_set_with_bigquery(monkeypatch):
    monkeypatch.setenv("CONSISTENCIA_NOW", "2026-07-27")
    monkeypatch.setenv("GCP_PROJECT_ID", "made-up")
    with pytest.raises(Refused, match="CONSISTENCIA_NOW is for rehearsals"):
        load(Settings)


def test_a_child_process_gets_the_same_settings_in_another_folder(monkeypatch, tmp_path):
    Path(".env").write_text("DUCKDB_PATH=data/w.duckdb\nELK_API_KEY=abc\nCONSISTENCIA_NOW=2026-07-27 04:05")
    settings = load(Settings)
    monkeypatch.chdir(tmp_path.parent)
    for name, value in settings.as_environment().items():
        monkeypatch.setenv(name, value)
    assert load(Settings).model_dump() == settings.model_dump()


def test_each_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert set(map(str.upper, Settings.model_fields)) - set(re.findall(r"`([A-Z_]+)`", manual)) == set()
