"""The compose file, as far as it can be checked without Docker."""

import re
import tomllib
from pathlib import Path

import yaml

from consistencia_assets.core.settings import Settings, load
from consistencia_assets.project.loading import DEFAULT_FILE

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "deploy" / "compose.yaml").read_text())["services"]
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()


def test_one_container_fills_the_shared_volume_before_the_others_are_created():
    sharing = {name for name, service in SERVICES.items() if "home:/var/lib/consistencia" in service["volumes"]}
    first = [name for name in sharing if not sharing & SERVICES[name]["depends_on"].keys()]
    assert (first, len(sharing)) == (["code"], 3)
    assert SERVICES["code"]["depends_on"] == {"postgres": {"condition": "service_healthy"}}


def test_the_image_has_every_extra_that_a_user_may_need():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.search(r'"\.\[(.+)]"', DOCKERFILE)[1].split(",")) == extras.keys() - {"test", "benchmark"}


def test_the_declaration_is_mounted_where_the_product_looks():
    (mount,) = [volume for volume in SERVICES["code"]["volumes"] if isinstance(volume, dict)]
    assert Path(mount["target"]) == re.findall(r"WORKDIR (.+)", DOCKERFILE)[-1] / DEFAULT_FILE


def test_a_connection_that_the_settings_only_name_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_URL", "postgresql://127.0.0.1:9/shop")
    Path(".env").write_text("WINDOW_DAYS=30\nSHOP_URL\n")
    assert load(Settings).connections["SHOP_URL"].get_secret_value() == "postgresql://127.0.0.1:9/shop"
