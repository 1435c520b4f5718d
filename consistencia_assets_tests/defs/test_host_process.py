"""We are a guest in other people's processes, so importing and loading our code must change nothing there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import stamina

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets_tests.support.world import row

DECLARATION = """
    layers: {ingestion: {}, source: {}, transform: {}, items: {}}
    comparisons:
      payments: {source: {connection: SHOP_URL, table: public.payments}, target: {file: payments.csv}, key: id}
    feeds:
      orders: {source: {connection: SHOP_URL, table: public.orders}, target: raw.orders, key: id}
"""
TWO_COMMANDS = """
from consistencia_assets.cli.app import app
for arguments in (["run", "ingestion"], ["investigate", "--since", "2026-07-01", "--out", "incident.xlsx"]):
    app(arguments, standalone_mode=False)
"""


def python(world, *arguments, stdin=""):
    environment = world.environment(SHOP_URL="postgresql://127.0.0.1:9/shop", PYTHONPATH=os.pathsep.join(sys.path))
    command = [sys.executable, *arguments]
    result = subprocess.run(command, input=stdin, env=environment, cwd=world.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_importing_every_module_and_loading_the_definitions_changes_nothing_in_the_process(world):
    world.declare(DECLARATION)
    host = Path(__file__).with_name("host_process.py")
    # What other libraries change when they are imported is not our doing, so the second host imports them first.
    libraries = json.loads(python(world, "-P", host, stdin="[]"))["libraries"]
    found = json.loads(python(world, "-P", host, stdin=json.dumps(libraries)))
    for what, before in found["before"].items():
        assert found["after"][what] == before, what
    assert found["private_bases"] == []


def test_a_retry_reaches_no_hook_or_log_of_the_host(caplog, capfd):
    failures, hooked = [SystemFault("elk", "It failed.", transient=True)], []

    @retry_transient
    def connect(password):
        if failures:
            raise failures.pop()

    stamina.instrumentation.set_on_retry_hooks([hooked.append])
    try:
        with caplog.at_level("DEBUG"):
            connect("hunter2")
    finally:
        stamina.instrumentation.set_on_retry_hooks(None)
    assert (failures, hooked, caplog.text, *capfd.readouterr()) == ([], [], "", "", "")


@pytest.mark.slow
def test_a_command_that_uses_data_frames_can_follow_one_that_does_not_in_one_process(world):
    world.with_healthy_invoices().log(row("U", "A"))
    python(world, "-c", TWO_COMMANDS)
    assert (world.folder / "incident.xlsx").exists()
