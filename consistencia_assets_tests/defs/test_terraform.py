"""deploy/terraform, with OpenTofu and the real provider's schema. Plans are of a mock, and nothing is applied."""

import json
import shutil
import subprocess
from datetime import UTC, datetime
from itertools import islice, pairwise
from pathlib import Path
from typing import get_args

import pytest
import yaml
from cronsim import CronSim
from pydantic import SecretStr

from consistencia_assets.core.settings import RUN_TIME_LIMIT, Settings, load
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.project.declaration import Declaration
from consistencia_assets.project.feeds import FeedCycleSpec, FeedSpec
from consistencia_assets.project.loading import load_project
from consistencia_assets.project.sections import ComparisonSpec
from consistencia_assets.project.values import as_timedelta
from consistencia_assets.warehouse.interface import WORK_TABLE_LIFE
from consistencia_assets_tests.support.servers import TOOLS, unavailable

TERRAFORM = Path(__file__).parents[2] / "deploy" / "terraform"
INSTALLED = TOOLS / "tofu"
PRODUCT = yaml.safe_load((TERRAFORM / "declaration" / "product.yaml").read_text())
REQUIRED = ["ALERT_URLS", "HEARTBEAT_URL"]
SIDES = "source: {table: shop.orders}, target: {table: raw.orders}, key: id"
FEED = "source: {connection: shop_url, table: public.orders}, key: id"
ONE_FEED = f"feeds: {{orders: {{{FEED}, target: raw.orders}}}}\n"
WITH_SHOP = [*REQUIRED, "SHOP_URL"]
LONG_NAME = "payments_" + "x" * 50 + "_"

SAMPLE = f"""
timezone: Europe/Madrid
layers:
  ingestion: {{schedule: "0 * * * *"}}
  source: {{schedule: null}}
  transform:
  items: {{}}
comparisons:
  shop_orders:
    source: {{connection: SHOP_URL, table: public.orders}}
    target: {{table: "`other-project.raw.orders`"}}
    key: id
  {LONG_NAME}: {{source: {{table: syntage.invoices}}, target: {{index: payments}}, key: id, schedule: null}}
"""
FEEDS = f"""
feed_cycle: {{every: 10m, pause: 30s}}
feeds:
  shops: &shops {{{FEED}, target: raw.shops}}
  orders: {{<<: *shops, target: raw.orders, references: {{shop_id: raw.shops.id, zone: maps.zones.id}}}}
  events: {{<<: *shops, target: "`other-project.lake.events`", schedule: 0  3 * * sun}}
  waste:
    source: {{connection: MAIL_URL, from: a@example.com, attachment: "*"}}
    target: report.waste
    columns: {{kilos: decimal}}
    schedule: null
comparisons:
  marts: {{source: {{table: raw.orders}}, target: {{table: marts.sales}}, key: id, schedule: null}}
"""
SECRETS = {name: name.lower() for name in [*REQUIRED, "ELK_HOST", "ELK_CA_CERTS", "SHOP_URL"]}
MOCKED_PLANS = """
mock_provider "google" {
  mock_data "google_bigquery_dataset" {
    defaults = { location = "EU" }
  }
  mock_resource "google_secret_manager_secret_version" {
    defaults = { version = "7" }
  }
}
override_resource {
  target = google_service_account.job
  values = { email = "job@example.com" }
}
override_resource {
  target = google_service_account.scheduler
  values = { email = "scheduler@example.com" }
}
run "plain" {
  command = plan
}
run "with_options" {
  command = plan
  variables {
    vpc               = { network = "data", subnetwork = "jobs" }
    memory_gib        = 12
    readable_datasets = ["advanced_analytics", "other-project.raw"]
    allow_reprocess   = true
  }
}
run "unattended" {
  command = plan
  variables {
    settings      = { REPROCESS_APPLY = true }
    tick_schedule = "0 22 * * *"
  }
}
run "feeds" {
  command = plan
  variables {
    declaration = "feeds.yaml"
    secrets     = { ALERT_URLS = "alerts", HEARTBEAT_URL = "heartbeat", SHOP_URL = "shop", MAIL_URL = "mail" }
  }
}
run "forty_feeds" {
  command = plan
  variables {
    declaration = "forty.yaml"
    secrets     = { ALERT_URLS = "alerts", HEARTBEAT_URL = "heartbeat", SHOP_URL = "shop" }
  }
}
run "bad_variables" {
  command = plan
  variables {
    secrets    = { ALERT_URLS = "slack://a/b/c", HEARTBEAT_URL = "heartbeat" }
    memory_gib = 4
    name       = "Consistencia"
  }
  expect_failures = [var.secrets, var.memory_gib, var.name]
}
"""


def tofu(folder, *arguments):
    if not INSTALLED.exists():
        unavailable("OpenTofu", "install micromamba and run `make test`")
    # None of the developer's credentials, and no way out of this machine.
    environment = {"HOME": str(folder), "HTTPS_PROXY": "http://127.0.0.1:9", "GCE_METADATA_HOST": "127.0.0.1:9"}
    command = [INSTALLED / "bin" / "tofu", arguments[0], "-no-color", *arguments[1:]]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def succeeds(folder, *arguments):
    done = tofu(folder, *arguments)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    return done.stdout


def copy_of(source, folder):
    """Without the state and variables of whoever applies it from this checkout."""
    theirs = shutil.ignore_patterns(".terraform*", "*.tfstate*", "*.tfvars*", "backend.tf")
    return shutil.copytree(source, folder / "terraform", ignore=theirs)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = copy_of(TERRAFORM, tmp_path_factory.mktemp("root"))
    succeeds(folder, "init", "-backend=false", f"-plugin-dir={INSTALLED / 'plugins'}")
    return folder


@pytest.fixture(scope="module")
def plans(root):
    """For each run, the planned resources by type, and then by key."""
    (root / "consistencia.yaml").write_text(SAMPLE)
    (root / "feeds.yaml").write_text(FEEDS)
    forty = "".join(f"  t{n}: {{{FEED}, target: raw.t{n}}}\n" for n in range(40))
    (root / "forty.yaml").write_text(f"feed_cycle: {{pause: 20m}}\nfeeds:\n{forty}")
    (root / "sample.tftest.hcl").write_text(MOCKED_PLANS)
    given = {"project": "my-project", "region": "europe-west1", "image": "images.example.com/consistencia:1"}
    given |= {"declaration": "consistencia.yaml", "secrets": SECRETS, "settings": {"WINDOW_DAYS": 30, "ALERT_MIN": ""}}
    (root / "terraform.tfvars.json").write_text(json.dumps(given))
    found = {}
    for event in map(json.loads, succeeds(root, "test", "-json", "-verbose").splitlines()):
        for resource in event.get("test_plan", {}).get("resource_changes", []):
            of_type = found.setdefault(event["@testrun"], {}).setdefault(resource["type"].removeprefix("google_"), {})
            of_type[resource.get("index") or resource["name"]] = resource["change"]["after"]
    return found


@pytest.fixture
def read(tmp_path):
    """The outputs of the module that reads a declaration, or its errors. It has no provider."""
    folder = copy_of(TERRAFORM / "declaration", tmp_path)

    def outputs(text, settings=None, secrets=REQUIRED):
        given = {"text": text, "settings": settings or {}, "secret_names": secrets}
        (folder / "terraform.tfvars.json").write_text(json.dumps(given))
        if (done := tofu(folder, "plan", "-out=plan")).returncode:
            return " ".join(done.stderr.split())
        planned = json.loads(succeeds(folder, "show", "-json", "plan"))["planned_values"]["outputs"]
        return {name: output["value"] for name, output in planned.items()}

    return outputs


def task(job):
    return job["template"][0]["template"][0]


def grants(plan, account):
    places = ("table_id", "dataset_id", "secret_id", "topic", "subscription", "name", "project")
    return {
        (grant["role"].removeprefix("roles/"), next(filter(None, map(grant.get, places))))
        for kind, resources in plan.items()
        for grant in resources.values()
        if "_iam_" in kind and grant["member"] == f"serviceAccount:{account}@example.com"
    }


def test_it_is_formatted():
    succeeds(TERRAFORM, "fmt", "-check", "-diff", "-recursive")


def test_it_is_valid(root):
    assert "The configuration is valid." in succeeds(root, "validate")


def test_validation_fails_on_a_misspelt_argument(root, tmp_path):
    folder = shutil.copytree(root, tmp_path / "misspelt", symlinks=True, ignore=shutil.ignore_patterns("*.tftest.hcl"))
    jobs = folder / "jobs.tf"
    jobs.write_text(jobs.read_text().replace("max_retries", "max_retrys"))
    done = tofu(folder, "validate")
    assert done.returncode == 1
    assert '"max_retrys" is not expected' in done.stderr


def test_the_defaults_are_the_products():
    assert PRODUCT["layer_schedules"] == {layer.name: layer.schedule and layer.schedule.cron for layer in LAYERS}
    assert PRODUCT["repairable_layers"] == [layer.name for layer in LAYERS if not layer.no_repair_because]
    assert PRODUCT["comparison_schedule"] == ComparisonSpec.model_fields["schedule"].default
    assert PRODUCT["feed_schedule"] == FeedSpec.model_fields["schedule"].default
    assert PRODUCT["feed_cycle"] == FeedCycleSpec().model_dump()
    assert PRODUCT["timezone"] == Declaration().timezone
    assert PRODUCT["run_time_limit_seconds"] == RUN_TIME_LIMIT.total_seconds()
    assert PRODUCT["work_table_life_seconds"] == WORK_TABLE_LIFE.total_seconds()
    assert PRODUCT["defaults"] == {name: getattr(Settings(), name.lower()) for name in PRODUCT["defaults"]}


def test_each_setting_is_secret_or_plain_as_in_the_product():
    def is_secret(kind):
        return kind is SecretStr or any(map(is_secret, get_args(kind)))

    fields = {
        name.upper(): field
        for name, field in Settings.model_fields.items()
        if name not in ("connections", "named", "timezone")
    }
    secret = {name for name, field in fields.items() if is_secret(field.annotation)}
    set_for_the_job = {"GCP_PROJECT_ID", "CONSISTENCIA_HOME", "CONSISTENCIA_CONFIG", "DAGSTER_HOME", "ELK_CA_CERTS"}
    only_local = {"CONSISTENCIA_NOW", "FIRST_PARTITION", "DUCKDB_PATH", "GOOGLE_APPLICATION_CREDENTIALS"}
    only_local |= {"BIGQUERY_EMULATOR_HOST", "PUBSUB_EMULATOR_HOST", "GMAIL_EMULATOR_HOST", "STORAGE_EMULATOR_HOST"}
    assert set(PRODUCT["secret_settings"]) == secret
    assert {*PRODUCT["plain_settings"], *PRODUCT["defaults"]} == fields.keys() - secret - set_for_the_job - only_local


@pytest.mark.parametrize(
    ("text", "settings", "secrets"),
    [
        ("", {}, []),
        ("\ufeff# Nothing yet.\r\n", {}, []),
        ("---\n", {}, []),
        ("layers: {source: , items: {}}", {}, []),
        ("layers: {items: {schedule: 0 22 * * *, max_requests: 500, rfcs: [AAA010101AA1]}}", {}, []),
        (f"comparisons: {{orders: {{{SIDES}}}}}", {"LOG_TABLE": " ", "ITEMS_TABLE": "raw.items"}, []),
        (f"comparisons: {{orders: {{{SIDES}}}}}", {"MODEL_TABLE": "marts.invoices"}, []),
        (f"layers:\ncomparisons: {{orders: {{{SIDES}}}}}", {}, ["ELK_HOST"]),
        ("timezone: Asia/Tokyo\nlayers: {ingestion: {schedule: 0 * * * *}, source: {schedule: }, transform: }", {}, []),
        (f"layers: {{}}\ncomparisons: {{'no': {{{SIDES}, schedule: }}}}", {}, ["ELK_HOST"]),
        (
            "\ufefftimezone: Asia/Tokyo\r\ncomparisons:\r\n"
            f"  orders: &orders {{{SIDES}, schedule: ' 15  */6 * JUL MON-FRI'}}\r\n"
            "  inherits: {<<: *orders}\r\n"
            "  overrides: {<<: *orders, schedule: 0 7 */2 * *}\r\n"
            "  monthly: # <<: is first\r\n    <<: *orders\r\n    schedule: 0 9 1 * 1\r\n",
            {},
            [],
        ),
    ],
)
def test_the_layers_and_their_schedules_are_those_that_the_product_reads(
    read, tmp_path, monkeypatch, text, settings, secrets
):
    monkeypatch.chdir(tmp_path)
    Path("consistencia.yaml").write_text(text, encoding="utf-8")
    for name, value in (settings | dict.fromkeys(secrets, "https://search.example.com")).items():
        monkeypatch.setenv(name, value)
    layers = load_project(load(Settings)).layers

    found = read(text, settings, REQUIRED + secrets)
    assert isinstance(found, dict), found
    assert set(found["jobs"]) == {"tick", *(layer.name for layer in layers)}
    assert {name: (cron, found["timezone"]) for name, cron in found["schedules"].items()} == {
        layer.name: (layer.schedule.cron, layer.schedule.timezone) for layer in layers if layer.schedule
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"text": "layer: {source: {}}"}, "has layer, for which there is no job"),
        ({"text": "layers: {ingest: {}}"}, "has layers.ingest, for which there is no job"),
        ({"text": "layers: {}"}, "nothing to run"),
        ({"text": "layers: {items: {schedule: 0 5 * * *}}"}, "items needs max_requests"),
        ({"text": "layers: {source: {schedule: 0 5 L * *}}"}, "the schedule of source"),
        ({"text": "layers: {source: {schedule: '0 5 * * 1#2'}}"}, "the schedule of source"),
        ({"text": "layers: {source: {schedule: 0 5 */2 * 1}}"}, "the schedule of source"),
        ({"text": "layers: {source: &a {schedule: 0 5 * * *}, transform: {schedule: , <<: *a}}"}, "Put each <<"),
        ({"text": "layers:\n source: &a {schedule: 0 5 * * *}\n transform:\n  schedule:\n  <<: *a"}, "Put each <<"),
        ({"text": "timezone: europe/madrid"}, "with its capitals"),
        ({"text": f"comparisons: {{no: {{{SIDES}}}}}"}, "Put it in quotes"),
        ({"text": "comparisons: {a: {source: {file: a.csv}, target: {table: b.c}}}"}, "would not be in the container"),
        (
            {"text": "comparisons: {a: {source: {connection: shop_url, table: a.b}, target: {table: b.c}}}"},
            "`secrets` needs SHOP_URL",
        ),
        ({"text": ONE_FEED}, "`secrets` needs SHOP_URL"),
        ({"text": ONE_FEED.replace("{orders:", "{no:"), "secrets": WITH_SHOP}, "Put it in quotes"),
        ({"text": ONE_FEED.replace("id,", "id, schedule: 0 5 L * *,"), "secrets": WITH_SHOP}, "the schedule of orders"),
        ({"text": ONE_FEED + "feed_cycle: {evry: 5m}", "secrets": WITH_SHOP}, "has feed_cycle.evry"),
        *(
            ({"text": ONE_FEED + f"feed_cycle: {{every: {every}}}", "secrets": WITH_SHOP}, "follow feed_cycle.every")
            for every in ("45m", "90s", "0s", "2d", "1 month", "15")
        ),
        ({"secrets": ["ALERT_URLS"]}, "`secrets` needs HEARTBEAT_URL:"),
        ({"secrets": [*REQUIRED, "ELK_APIKEY"]}, "`secrets` cannot have ELK_APIKEY"),
        ({"settings": {"WINDOWS_DAYS": "30"}}, "`settings` cannot have WINDOWS_DAYS"),
        ({"settings": {"ELK_PASSWORD": "hunter2"}}, "`settings` cannot have ELK_PASSWORD"),
    ],
)
def test_what_would_not_run_as_meant_is_refused(read, given, message):
    errors = read(**{"text": "", **given})
    assert message in errors
    assert "hunter2" not in errors


def test_a_comparison_that_is_called_tick_keeps_its_job_and_has_no_repair(read):
    found = read(f"comparisons: {{tick: {{{SIDES}}}}}", {"REPROCESS_APPLY": "true"})
    jobs = {name: job["args"] for name, job in found["jobs"].items()}
    assert (jobs, found["repairs_unattended"]) == ({"tick": ["run", "tick"], "housekeeping": ["tick"]}, False)


def test_tick_may_publish_only_with_reprocess_apply(plans):
    assert plans["unattended"]["cloud_scheduler_job"]["tick"]["schedule"] == "0 22 * * *"
    assert grants(plans["unattended"], "job") - grants(plans["plain"], "job") == {
        ("pubsub.publisher", "invoices-api-prod"),
        ("pubsub.viewer", "invoices-api-subscription"),
    }


def test_each_layer_and_comparison_has_a_job_that_runs_it(plans):
    jobs = plans["plain"]["cloud_run_v2_job"]
    assert jobs.keys() == {"ingestion", "source", "transform", "items", "shop_orders", LONG_NAME, "tick"}
    for name, job in jobs.items():
        (container,) = task(job)["containers"]
        assert container["command"] + container["args"] == ["consistencia", *([] if name == "tick" else ["run"]), name]
        assert task(job)["service_account"] == "job@example.com"
        assert len(job["name"]) <= 49
        assert "_" not in job["name"]
        assert job["name"][-1] != "-"


@pytest.mark.parametrize("every", ["60s", "5m", " 20 Minutes", "60m", "8 hrs", "1d"])
def test_cycles_start_evenly_at_the_interval_that_the_product_reads(read, every):
    found = read(ONE_FEED + f"feed_cycle: {{every: '{every}'}}", secrets=WITH_SHOP)
    ticks = islice(CronSim(found["schedules"]["load_feeds"], datetime(2026, 7, 30, tzinfo=UTC)), 100)
    assert {later - one for one, later in pairwise(ticks)} == {as_timedelta(FeedCycleSpec(every=every).every)}


def test_feeds_take_their_defaults_and_the_cycle_keeps_up_with_the_most_frequent(read):
    text = """
skip_tables: [tmp_*]
feed_defaults: {connection: shop_url, dataset: raw, key: id, every: 1d, schedule: 0 3 * * *}
feeds:
  shops:
  orders: {every: 5m, target: lake.orders, schedule: null}
  zones: {every: null, source: {table: zonas}}
"""
    found = read(text, secrets=WITH_SHOP)
    assert found["schedules"] == {"load_feeds": "2-59/5 * * * *", "prove_feeds": "0 3 * * *"}
    assert found["jobs"]["prove_feeds"]["args"] == ["run", "shops", "zones"]
    assert [f"{one['dataset']}.{one['name']}" for one in found["targets"]] == ["lake.orders", "raw.shops", "raw.zones"]


def test_feeds_have_a_job_for_the_cycle_and_one_for_each_schedule_of_proofs(plans):
    jobs, entries = plans["feeds"]["cloud_run_v2_job"], plans["feeds"]["cloud_scheduler_job"]
    assert {
        name: (" ".join(task(job)["containers"][0]["args"]), entries.get(name, {}).get("schedule"))
        for name, job in jobs.items()
    } == {
        "load_feeds": ("run --feeds --load-only", "5-59/10 * * * *"),
        "prove_feeds_orders": ("run orders shops", "0 5 * * *"),
        "prove_feeds_events": ("run events", "0 3 * * SUN"),
        "marts": ("run marts", None),
        "tick": ("tick", "20 * * * *"),
    }
    assert grants(plans["feeds"], "scheduler") == {("run.invoker", jobs[name]["name"]) for name in entries}


def test_each_feed_meets_its_own_time_limit_first_within_the_week_that_cloud_run_allows(plans):
    each = 2 * round(RUN_TIME_LIMIT.total_seconds()) + 30
    assert task(plans["feeds"]["cloud_run_v2_job"]["load_feeds"])["timeout"] == f"{4 * each + 900}s"
    timeouts = {name: task(job)["timeout"] for name, job in plans["forty_feeds"]["cloud_run_v2_job"].items()}
    assert timeouts == {"load_feeds": "604800s", "prove_feeds": "604800s", "tick": "22500s"}


def test_feeds_may_write_their_datasets_and_no_table_that_they_have_yet_to_make_is_granted(plans):
    assert grants(plans["feeds"], "job") == {
        ("bigquery.jobUser", "my-project"),
        *(("bigquery.dataEditor", name) for name in ("report", "report_work", "raw", "lake")),
        *(("bigquery.dataViewer", name) for name in ("zones", "sales")),
        *(
            ("secretmanager.secretAccessor", name)
            for name in ("alerts", "heartbeat", "shop", "mail", "consistencia-declaration")
        ),
    }
    written = {name: one["project"] for name, one in plans["feeds"]["bigquery_dataset_iam_member"].items()}
    assert written.keys() == {"report", "work", "my-project.raw", "other-project.lake"}
    assert written["other-project.lake"] == "other-project"


def test_scheduler_starts_those_that_have_a_schedule(plans):
    entries = plans["plain"]["cloud_scheduler_job"]
    schedules = {name: entry["schedule"] for name, entry in entries.items()}
    assert schedules == {
        "ingestion": "0 * * * *",
        "transform": "0 8 * * *",
        "shop_orders": "0 5 * * *",
        "tick": "20 * * * *",
    }
    for name, entry in entries.items():
        (target,), job = entry["http_target"], plans["plain"]["cloud_run_v2_job"][name]
        assert entry["time_zone"] == "Europe/Madrid"
        assert target["uri"].endswith(f"/v2/projects/my-project/locations/europe-west1/jobs/{job['name']}:run")
        assert target["oauth_token"][0]["service_account_email"] == "scheduler@example.com"


def test_a_finding_is_not_retried_and_a_run_meets_its_own_time_limit_first(plans):
    for job in plans["plain"]["cloud_run_v2_job"].values():
        assert task(job)["max_retries"] == 0
        assert int(task(job)["timeout"].removesuffix("s")) >= RUN_TIME_LIMIT.total_seconds() + 600
    assert [entry["retry_config"] for entry in plans["plain"]["cloud_scheduler_job"].values()] == [[]] * 4


def test_secrets_are_references_and_the_declaration_is_where_the_job_looks(plans):
    planned = task(plans["plain"]["cloud_run_v2_job"]["ingestion"])
    (container,) = planned["containers"]
    plain = {one["name"]: one["value"] for one in container["env"] if not one["value_source"]}
    referred = {
        one["name"]: source["secret_key_ref"][0]["secret"] for one in container["env"] for source in one["value_source"]
    }
    assert referred == {name: secret for name, secret in SECRETS.items() if name != "ELK_CA_CERTS"}
    assert not plain.keys() & {*referred, "ALERT_MIN", "LOG_TABLE"}
    assert (plain["GCP_PROJECT_ID"], plain["WINDOW_DAYS"]) == ("my-project", "30")

    folders = {mount["name"]: mount["mount_path"] for mount in container["volume_mounts"]}
    files = {
        f"{folders[volume['name']]}/{item['path']}": (secret["secret"], item["version"])
        for volume in planned["volumes"]
        for secret in volume["secret"]
        for item in secret["items"]
    }
    assert files[plain["CONSISTENCIA_CONFIG"]] == ("consistencia-declaration", "7")
    assert files[plain["ELK_CA_CERTS"]] == ("elk_ca_certs", "latest")
    assert plans["plain"]["secret_manager_secret_version"]["declaration"]["secret_data"] == SAMPLE
    assert folders["home"] == plain["CONSISTENCIA_HOME"]


def test_each_account_has_only_the_roles_that_it_needs(plans):
    always = {("bigquery.jobUser", "my-project"), ("bigquery.dataEditor", "report")}
    always |= {("bigquery.dataEditor", "report_work")}
    always |= {("secretmanager.secretAccessor", name) for name in [*SECRETS.values(), "consistencia-declaration"]}
    assert grants(plans["plain"], "job") == always | {
        ("bigquery.dataViewer", t) for t in ("invoices", "items", "orders")
    }
    assert plans["plain"]["bigquery_table_iam_member"].keys() == {
        "my-project.syntage.invoices",
        "my-project.syntage.items",
        "my-project.advanced_analytics.invoices",
        "other-project.raw.orders",
    }
    assert grants(plans["plain"], "scheduler") == {
        ("run.invoker", f"consistencia-{name}") for name in ("ingestion", "transform", "shop-orders", "tick")
    }
    assert grants(plans["with_options"], "job") == always | {
        *(("bigquery.dataViewer", name) for name in ("invoices", "items", "advanced_analytics", "raw")),
        ("pubsub.publisher", "invoices-api-prod"),
        ("pubsub.viewer", "invoices-api-subscription"),
    }


def test_the_work_dataset_is_beside_the_report_and_its_tables_expire(plans):
    work = plans["plain"]["bigquery_dataset"]["work"]
    assert (work["location"], work["default_table_expiration_ms"]) == ("EU", WORK_TABLE_LIFE.total_seconds() * 1000)


@pytest.mark.parametrize(
    ("run", "cpu", "memory", "home"), [("plain", "2", "6Gi", "3Gi"), ("with_options", "4", "12Gi", "9Gi")]
)
def test_work_files_cannot_take_the_memory_of_the_process(plans, run, cpu, memory, home):
    planned = task(plans[run]["cloud_run_v2_job"]["ingestion"])
    assert planned["containers"][0]["resources"][0]["limits"] == {"cpu": cpu, "memory": memory}
    assert planned["volumes"][0]["empty_dir"] == [{"medium": "MEMORY", "size_limit": home}]


def test_only_private_addresses_go_through_a_vpc_that_is_given(plans):
    assert task(plans["plain"]["cloud_run_v2_job"]["ingestion"])["vpc_access"] == []
    (access,) = task(plans["with_options"]["cloud_run_v2_job"]["ingestion"])["vpc_access"]
    assert (access["egress"], access["network_interfaces"][0]["subnetwork"]) == ("PRIVATE_RANGES_ONLY", "jobs")


def test_only_compose_sets_dagster_home_so_that_a_job_gets_our_dagster_yaml():
    instructions = [line for line in (TERRAFORM.parent / "Dockerfile").read_text().splitlines() if line[:1] != "#"]
    assert "DAGSTER_HOME" not in " ".join(instructions)
    services = yaml.safe_load((TERRAFORM.parent / "compose.yaml").read_text())["services"]
    for service in (services[name] for name in ("code", "daemon", "webserver")):
        assert f"./dagster.yaml:{service['environment']['DAGSTER_HOME']}/dagster.yaml:ro" in service["volumes"]
