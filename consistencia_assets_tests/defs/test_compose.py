"""The compose file, as far as it can be checked without Docker."""

from pathlib import Path

import yaml

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "deploy" / "compose.yaml").read_text())["services"]


def test_one_container_fills_the_shared_volume_before_the_others_are_created():
    sharing = {name for name, service in SERVICES.items() if "home:/var/lib/consistencia" in service["volumes"]}
    first = [name for name in sharing if not sharing & SERVICES[name]["depends_on"].keys()]
    assert (first, len(sharing)) == (["code"], 3)
    assert SERVICES["code"]["depends_on"] == {"postgres": {"condition": "service_healthy"}}
