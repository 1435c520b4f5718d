import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, StateDirectorySettings, load, settings_from, with_values
from consistencia_assets_tests.support.world import one_error, row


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
        ("DAGSTER_HOME", "$(pwd)/dagster"),
        ("DAGSTER_HOME", "/home/$USER/dagster"),
        ("DUCKDB_PATH", "~warehouse.duckdb"),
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


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("REPORT_DATASET='report_test", "cannot be read. Write it as REPORT_DATASET=value"),
        ("WINDOW_DAYS: 30", "cannot be read. Write it as WINDOW_DAYS=value"),
        ("WINDOW_DAYS:30", "cannot be read. Write it as WINDOW_DAYS=value"),
        ("set WINDOW_DAYS=30", "cannot be read. Write it as WINDOW_DAYS=value"),
        ("$env:WINDOW_DAYS=30", "cannot be read. Write it as WINDOW_DAYS=value"),
        ("WINDOW_DAYS", "cannot be read. Write it as WINDOW_DAYS=value"),
        ("ELK_PASSWORD='hunter2", "cannot be read. Write it as ELK_PASSWORD=value"),
        ("ELK_PASSWORD:hunter2=x", "cannot be read. Write it as ELK_PASSWORD=value"),
        ("hunter2", "cannot be read. Write it as NAME=value"),
        ("OTHER='hunter2\nREPORT_DATASET=report_test\nLAST=x'", "opens a quote that takes in the line of REPORT_DATA"),
        ("ELK_PASSWORD=\u201chunter2\u201d", "has ELK_PASSWORD in curly quotes"),
        (r'ELK_PASSWORD="hunter2\tx"', "has a backslash that the quotes around ELK_PASSWORD would change"),
        ("WINDOWS_DAYS=30", "sets WINDOWS_DAYS, which is no setting (did you mean WINDOW_DAYS?"),
        ("WINDOWS_DAYS=30\nWINDOW_DAYS=90", "sets WINDOWS_DAYS, which is no setting (did you mean WINDOW_DAYS?"),
        ("window-days=30", "sets WINDOW-DAYS, which is no setting (did you mean WINDOW_DAYS?"),
        ("CONSISTENCIA_WINDOW_DAYS=30", "sets CONSISTENCIA_WINDOW_DAYS, which is no setting (did you mean WINDOW_D"),
        ("ELK_PASWORD=hunter2", "sets ELK_PASWORD, which is no setting (did you mean ELK_PASSWORD?"),
        ("REPROT_DATASET=x", "sets REPROT_DATASET, which is no setting (did you mean REPORT_DATASET?"),
        ("LGO_TABLE=a.b", "sets LGO_TABLE, which is no setting (did you mean LOG_TABLE?"),
        ("export OTHER=hunter2 REPORT_DATASET=x", "has REPORT_DATASET after another value"),
        ("ELK_INDEX=facturas", "sets ELK_INDEX, which is no setting (did you mean ELK_INDICES?"),
        ("SYNTAGE_API_URL=http://x", "sets SYNTAGE_API_URL, which is no setting (did you mean SYNTAGE_"),
        ("GCP_PROJECT=made-up", "sets GCP_PROJECT, which is no setting (did you mean GCP_PROJECT_ID?"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_line_that_would_be_skipped_or_misread_is_refused_by_its_number(line, complaint, newline):
    Path(".env").write_text(f"# Ours\nALERT_MIN=5\n\n\n{line}\nPERSISTENCE_DAYS=3\n", "utf-8", newline=newline)
    with pytest.raises(Refused, match=re.escape(f"Line 5 of .env {complaint}")) as refusal:
        load(Settings)
    assert "hunter2" not in str(refusal.value).lower()


def test_a_bad_value_in_a_dotenv_is_refused_by_its_line():
    Path(".env").write_text("ALERT_MIN=5\nCONSISTENCIA_HOME=${HOME}/work")
    with pytest.raises(Refused, match=r"CONSISTENCIA_HOME: should be a path without variables.*\(line 2 of .env\)"):
        load(Settings)


def test_other_programs_names_pass():
    others = """DATABASE_URL DB_PASSWORD DB_PATH LOG_LEVEL LOG_FILE ELK_PORT ELK_VERSION ELASTIC_PASSWORD DAGSTER_HOST
        DAGSTER_PORT DAGSTER_POSTGRES_PASSWORD GOOGLE_CLOUD_PROJECT BIGTABLE_EMULATOR_HOST MODEL_NAME spring.port
        ES_USERNAME ES_PASSWORD ES_API_KEY DAGSTER_PG_URL GCS_PROJECT_ID LOG_RETENTION_DAYS PUBSUB_EMULATOR_PORT
        GOOGLE_APPLICATION_CREDENTIALS_JSON"""
    lines = [*(f"{name}=x" for name in others.split()), "PASSED_THROUGH", 'PEM="one\ntwo=="', "# WINDOW_DAYS: 30"]
    Path(".env").write_text("\n".join([*lines, "RUN='env WINDOW_DAYS=1'", "export ALERT_MIN=5 # few"]))
    assert load(Settings).model_dump(exclude_unset=True) == {"alert_min": 5}


def test_a_similar_name_passes_where_ours_is_set_too(monkeypatch):
    Path(".env").write_text("GCP_PROJECT=theirs\nGCP_PROJECT_ID=\nPUBSUB_TOPIC_DLQ=theirs")
    monkeypatch.setenv("PUBSUB_TOPIC", "ours")
    assert load(Settings).model_dump(exclude_unset=True) == {"pubsub_topic": "ours"}


def test_the_environment_wins_over_a_line_that_passes_it_through(monkeypatch):
    Path(".env").write_text("ELK_USERNAME=u\nELK_PASSWORD=${ELK_PASSWORD}\nWINDOW_DAYS=${WINDOW_DAYS:-30}")
    monkeypatch.setenv("ELK_PASSWORD", "hunter2")
    monkeypatch.setenv("WINDOW_DAYS", "60")
    settings = load(Settings)
    assert (settings.elk_password.get_secret_value(), settings.window_days) == ("hunter2", 60)


def test_a_certificate_may_be_under_the_home_folder(monkeypatch, tmp_path):
    (tmp_path / "ca.pem").touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ELK_CA_CERTS", "~/ca.pem")
    assert load(Settings).elk_ca_certs == tmp_path / "ca.pem"


@pytest.mark.parametrize(
    ("typed", "password"),
    [
        ("'ab${cd}ef'", "ab${cd}ef"),
        ('"ab${HOME}ef"', "ab${HOME}ef"),
        ("ab${cd:-x}$ef", "ab${cd:-x}$ef"),
        (r"a\tb\\c#d=e", r"a\tb\\c#d=e"),
        ("a'b\"c", "a'b\"c"),
        (r'"a\"b # c"', 'a"b # c'),
        ("' ñ '", " ñ "),
    ],
)
def test_a_value_is_taken_as_typed(typed, password):
    Path(".env").write_text(f"ELK_USERNAME=u\nELK_PASSWORD={typed}\n", "utf-8")
    assert load(Settings).elk_password.get_secret_value() == password


def test_a_value_is_taken_as_typed_under_dagsters_own_commands(tmp_path):
    Path(".env").write_text("ELK_USERNAME=u\nELK_PASSWORD='ab${cd}ef'\n")
    Path("job.py").write_text(
        "import os, pathlib, dagster\n"
        "from consistencia_assets.core.settings import Settings, load\n"
        "seen = os.environ['ELK_PASSWORD'], load(Settings).elk_password.get_secret_value()\n"
        "pathlib.Path('seen').write_text(' '.join(seen))\n"
        "nothing = dagster.job(name='nothing')(lambda: None)\n"
    )
    command = [sys.executable, "-m", "dagster", "job", "execute", "-f", "job.py"]
    subprocess.run(command, env=os.environ, capture_output=True, check=True)
    assert Path("seen").read_text() == "abef ab${cd}ef"


def test_the_environment_wins_unless_it_is_blank(monkeypatch):
    Path(".env").write_text("WINDOW_DAYS=30\nALERT_MIN=5")
    monkeypatch.setenv("WINDOW_DAYS", "60")
    monkeypatch.setenv("ALERT_MIN", " ")
    assert load(Settings).model_dump(exclude_unset=True) == {"window_days": 60, "alert_min": 5}


def test_the_demo_minds_only_the_line_of_its_home(tmp_path):
    Path(".env").write_text("WINDOW_DAYS: 30\nCONSISTENCIA_NOW=2026-07-27\nCONSISTENCIA_HOME=here")
    assert load(StateDirectorySettings).consistencia_home == tmp_path / "here"
    Path(".env").write_text("CONSISTENCIA_HOME='here")
    with pytest.raises(Refused, match="Line 1"):
        load(StateDirectorySettings)


def test_an_unclosed_quote_does_not_write_to_the_default_dataset(world):
    world.with_healthy_invoices().log(row("U", "A"))
    (world.folder / ".env").write_text("REPORT_DATASET='report_test\n")
    assert "Line 1 of .env" in one_error(world.cli("run", "ingestion"))
    assert world.cli("doctor").returncode == 2
    assert world.hand.tables("report") == []


@pytest.mark.parametrize("command", [("run", "ingestion"), ("status",), ("doctor",)])
def test_a_duckdb_path_that_names_no_file_is_named_and_not_created(world, command):
    result = world.cli(*command, DUCKDB_PATH="typo.duckdb")
    assert result.returncode == 2
    said = " ".join((result.stdout + result.stderr).split())
    assert f"There is no file {world.folder / 'typo.duckdb'}. Check DUCKDB_PATH." in said
    assert not (world.folder / "typo.duckdb").exists()


def test_each_setting_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "reference" / "settings.md").read_text(encoding="utf-8")
    assert set(map(str.upper, Settings.model_fields)) - set(re.findall(r"`([A-Z_]+)`", manual)) == {
        "CONNECTIONS",
        "NAMED",
        "TIMEZONE",
    }


def test_a_resource_cannot_take_a_rehearsal_s_clock_to_bigquery():
    rehearsal = settings_from(consistencia_now="2026-07-27")
    assert with_values(rehearsal, window_days=30).now() == rehearsal.now()
    with pytest.raises(Refused, match="CONSISTENCIA_NOW is for rehearsals"):
        with_values(rehearsal, gcp_project_id="made-up")
