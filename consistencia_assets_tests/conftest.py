import os
import uuid

import pytest
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings

from consistencia_assets.core.settings import Settings
from consistencia_assets_tests.support import bigquery_emulator, mysql, opensearch, postgres
from consistencia_assets_tests.support.api import Api
from consistencia_assets_tests.support.clock import retries_without_pauses
from consistencia_assets_tests.support.cloud_storage import Bucket, start_storage
from consistencia_assets_tests.support.dovecot import start_dovecot
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.servers import unavailable
from consistencia_assets_tests.support.speed import speed_up_repeated_commands
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import World

speed_up_repeated_commands()

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    # The properties draw a seed, and a smaller seed is no simpler a world.
    phases=[Phase.explicit, Phase.generate],
)
hypothesis_settings.load_profile("seeded")

REAL_PROJECT = os.environ.get("TEST_BIGQUERY_PROJECT")


@pytest.fixture(autouse=True, scope="session")
def _no_configured_system():
    """A developer's own settings must never reach a test."""
    with pytest.MonkeyPatch.context() as patch:
        kept = {"google_application_credentials"} if REAL_PROJECT else set()
        for name in list(os.environ):
            if name.lower() in Settings.model_fields.keys() - kept:
                patch.delenv(name)
        patch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
        if not REAL_PROJECT:
            patch.setenv("NO_GCE_CHECK", "true")
        yield


@pytest.fixture(autouse=True)
def _retries_without_pauses():
    with retries_without_pauses():
        yield


@pytest.fixture(scope="session")
def opensearch_url():
    if url := os.environ.get("TEST_OPENSEARCH_URL"):
        yield url.rstrip("/")
        return
    if not opensearch.INSTALLED.exists():
        unavailable("a real OpenSearch", "install micromamba and run `make test`, or set TEST_OPENSEARCH_URL")
    # Its requests are too few to repay the optimising compiler.
    with opensearch.start_opensearch(java_options="-XX:TieredStopAtLevel=1") as url:
        yield url


@pytest.fixture(scope="session")
def postgres_server():
    """With settings that no reader should depend on."""
    if not postgres.INSTALLED.exists():
        unavailable("a real PostgreSQL", "install micromamba and run `make test`")
    unusual = ("TimeZone=America/Mexico_City", "extra_float_digits=-3", "bytea_output=escape")
    with postgres.start_postgres(*unusual) as port:
        yield postgres.Database(port)


def _mysql_server(kind, remedy):
    """With settings that no reader should depend on."""
    if not mysql.PROGRAMS[kind].exists():
        unavailable(f"a real {kind}", remedy)
    modes = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,NO_ZERO_DATE,STRICT_ALL_TABLES"
    unusual = ("default-time-zone=-06:00", f"sql-mode={modes}", "transaction-isolation=READ-UNCOMMITTED")
    with mysql.start_mysql(kind, *unusual, "character-set-server=latin1") as server:
        server.execute("SET GLOBAL sql_select_limit = 2")
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    yield from _mysql_server("mysql", "install micromamba and run `make test`")


@pytest.fixture(scope="session")
def mariadb_server():
    yield from _mysql_server("mariadb", "install Debian's mariadb-server-core and mariadb-client-core")


@pytest.fixture
def legacy(request, kind, world, monkeypatch):
    """A database of the test's own in the server that `kind` names, which the world knows as LEGACY_URL."""
    database = request.getfixturevalue(f"{kind}_server").another()
    world.given["connections"] = {"LEGACY_URL": database.url()}
    monkeypatch.setenv("LEGACY_URL", database.url())
    return database


@pytest.fixture(scope="session")
def storage_url(tmp_path_factory):
    with start_storage(tmp_path_factory.mktemp("storage")) as url:
        yield url


@pytest.fixture
def bucket(world, storage_url):
    return Bucket(world, storage_url)


@pytest.fixture
def api(world):
    return Api(world)


@pytest.fixture(scope="session")
def dovecot():
    with start_dovecot() as server:
        yield server


@pytest.fixture
def shop(world, postgres_server, monkeypatch):
    """A database of the test's own, which the world knows as SHOP_URL."""
    database = postgres_server.another("LOCALE_PROVIDER icu ICU_LOCALE 'es-MX'")
    for setting in ("DateStyle = 'SQL, DMY'", "standard_conforming_strings = off", "client_encoding = 'LATIN1'"):
        database.execute(f"ALTER DATABASE {database.name} SET {setting}")
    world.given["connections"] = {"SHOP_URL": database.url()}
    monkeypatch.setenv("SHOP_URL", database.url())
    return database


@pytest.fixture
def emulator_url(tmp_path_factory):
    """One for each test: it slows down with every table that it has ever had."""
    if not bigquery_emulator.PYTHON.exists():
        unavailable("the BigQuery emulator", "install micromamba and run `make test`")
    with bigquery_emulator.start_emulator(tmp_path_factory.mktemp("bigquery")) as url:
        yield url


@pytest.fixture
def bigquery_settings(request):
    """Datasets of the test's own, on the emulator or in the project that TEST_BIGQUERY_PROJECT names."""
    own = f"consistencia_test_{uuid.uuid4().hex[:8]}"
    tables = {f"{name}_table": f"{own}.{name}_rows" for name in ("log", "model", "items")}
    where = {"gcp_project_id": REAL_PROJECT or "made-up"}
    if not REAL_PROJECT:
        where["bigquery_emulator_host"] = request.getfixturevalue("emulator_url")
    return {**where, **tables, "report_dataset": f"{own}_report"}


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made


@pytest.fixture(params=["duckdb", "bigquery"])
def either_world(request, tmp_path):
    """A world on each warehouse in turn."""
    settings = request.getfixturevalue("bigquery_settings") if request.param == "bigquery" else {}
    with World(tmp_path, **settings) as made:
        yield made


@pytest.fixture
def hook(world):
    """Where the world's alerts go."""
    made = Webhook(world)
    world.given["alert_urls"] = made.url
    return made


@pytest.fixture
def real_indices(world, opensearch_url):
    return Indices(world, opensearch_url)


@pytest.fixture(params=["simulated", "opensearch"])
def indices(request, world):
    """The world's index on each kind of cluster in turn."""
    return request.getfixturevalue("real_indices") if request.param == "opensearch" else Indices(world)


# A test gets a server from one of these fixtures, or asks for it by one of these parameters.
OPENSEARCH = {"opensearch_url", "opensearch"}
SERVERS = {*OPENSEARCH, "postgres_server", "postgresql", "bigquery_settings", "emulator", "bigquery", "dovecot", "imap"}
MYSQL = {"mysql", "mariadb"}
SERVERS |= {*MYSQL, "storage_url"}
# For `make quick`: the files that test what could give a wrong result or lose data. It runs those of their tests that
# need no server, within 3 minutes on two cores.
QUICK = (
    "core/",
    # The engine, through each kind of side.
    "compare/test_coverage",
    "compare/test_diff",
    "compare/test_engine_property",
    "diffing/test_mending",
    "layers/test_ingestion_",
    "layers/test_items.py",
    "layers/test_source",
    "layers/test_transform",
    "systems/test_values",
    # Gaps, and the alerts about them.
    "gaps/test_ack_coverage",
    "gaps/test_days_property",
    "gaps/test_gaps",
    "gaps/test_standing",
    "monitoring/test_alert_rules",
    # Publishing.
    "warehouse/test_publishing",
    "warehouse/test_sql",
    # Repair.
    "repair/test_any_layer",
    "repair/test_reindex",
    "repair/test_reprocess",
    # Feeds.
    "feeds/test_bad_input",
    "feeds/test_mail",
    "feeds/test_without_a_server",
    # Text from data stays out of alerts.
    "leaks/test_own_words",
)
# What takes over a minute starts first, and the quick files last, so that the workers end together.
LONGEST_FIRST = (
    "opensearch",
    "cli/test_demo",
    "defs/test_daemon",
    "evidence/",
    "compare/test_declared",
    "monitoring/test_alerts_without_a_daemon",
    "warehouse/test_googlesql",
    "released/",
    "defs/test_feeds",
    "warehouse/test_bigquery.py",
    "layers/test_values",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes every test of a server that is slow to start, and one takes each other file."""
    ranks = {}
    for item in items:
        file = f"{item.path.parent.name}/{item.path.name}"
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        needs = {*item.fixturenames, *(value for value in parameters.values() if isinstance(value, str))}
        # The emulator takes several times as long as DuckDB, so only `make test-all` repeats every such test there.
        if parameters.get("either_world") == "bigquery" and not item.get_closest_marker("always_on_bigquery"):
            item.add_marker(pytest.mark.slow)
        if file.startswith(QUICK) and not needs & SERVERS and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.quick)
        group = "opensearch" if needs & OPENSEARCH else "mysql" if needs & MYSQL else file
        item.add_marker(pytest.mark.xdist_group(group))
        places = (place for place, start in enumerate(LONGEST_FIRST) if group.startswith(start))
        ranks[item] = next(places, len(LONGEST_FIRST) + file.startswith(QUICK))
    items.sort(key=ranks.get)
