"""What each screen shows, read as Dagster's UI reads it, and the ways in which they must agree."""

import asyncio
import json
import re
from collections import Counter

import dagster as dg
from dagster._core.loader import LoadingContextForTest

HEALTH, OPEN, HISTORY = "health", "report/faltantes_persistentes", "report/faltantes_historial"
SUMMARY = "report/invoices_ingestion_consistency_summary"
# For each layer, the asset that has its checks, and the name of its check on open gaps.
GAP_CHECKS = {
    "ingestion": (SUMMARY, "nothing_missing"),
    "items": ("report/items_source_consistency_summary", "nothing_missing"),
    "payments": ("consistencia/payments", "nothing_differs"),
    "waste": ("consistencia/waste", "nothing_differs"),
}


def checks(office):
    """By asset and name, each check that has been planned or reported: its result, or else why it shows none."""

    async def shown(record):
        loader = LoadingContextForTest(office.instance)
        if not await record.targets_latest_materialization(loader):
            return "hidden"
        status = (await record.resolve_status(loader)).value
        return record.evaluation if status in ("SUCCEEDED", "FAILED") else status

    keys = list(office.definitions.resolve_asset_graph().asset_check_keys)
    records = office.instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return {(key.asset_key.to_user_string(), key.name): asyncio.run(shown(record)) for key, record in records.items()}


def page(office, asset):
    """The values of the asset's latest materialization. It is empty if there is none."""
    event = office.instance.get_latest_materialization_event(dg.AssetKey(asset.split("/")))
    return {name: entry.value for name, entry in event.asset_materialization.metadata.items()} if event else {}


def red_assets(office):
    """The assets that show as failed, or that have a failed partition."""
    graph, red = office.definitions.resolve_asset_graph(), set()
    for key in graph.materializable_asset_keys:
        if partitions := graph.get(key).partitions_def:
            days = office.instance.get_status_by_partition(key, [office.day(ago) for ago in range(6)], partitions)
            red |= {
                (key.to_user_string(), day)
                for day, status in (days or {}).items()
                if status and status.value == "FAILED"
            }
        elif planned := office.instance.get_latest_planned_materialization_info(key):
            latest = office.instance.fetch_materializations(key, limit=1).records
            is_since_materialized = latest and latest[0].storage_id > planned.storage_id
            if office.instance.get_run_by_id(planned.run_id).is_failure and not is_since_materialized:
                red.add((key.to_user_string(), None))
    return red


def status(office):
    result = office.status("--json")
    return result.returncode, json.loads(result.stdout)


def layer_states(office):
    return {record.data["layer"]: record.data["state"] for record in page(office, HEALTH)["2. Layers"].records}


def count(check):
    return check.metadata["count"].value


def assert_that_they_agree(office):
    exit_code, told = status(office)
    shown = checks(office)
    if not page(office, HEALTH):
        # Only a job that plans a repair has run.
        assert (told["layers"], shown) == ({}, {})
        return
    _health_agrees(office, exit_code, told, shown)
    _verdicts_agree(office)
    _layers_agree(told, shown)
    _quarantine_agrees(told, shown)
    if "consistencia_ejecuciones" in office.world.hand.tables("report") and page(office, OPEN):
        _views_agree(office, told, shown)
    else:
        assert not any(layer["open_gaps"] or layer["last_complete_run"] for layer in told["layers"].values())


def _health_agrees(office, exit_code, told, shown):
    health, own = page(office, HEALTH), {name: check for (asset, name), check in shown.items() if asset == HEALTH}
    assert [name for name, check in own.items() if isinstance(check, str)] == [], "health lacks a check's result"
    failed, text = {name for name, check in own.items() if not check.passed}, health["1. Result"]
    has_a_finding_or_doubt = bool(failed - {"no_other_urgent_check"})
    assert ("every_layer_certified" in failed, has_a_finding_or_doubt) == (exit_code == 2, exit_code != 0), text
    assert all(own[name].description in text for name in failed), text
    results = [check for check in shown.values() if not isinstance(check, str)]
    is_urgent = any(not check.passed and check.severity == dg.AssetCheckSeverity.ERROR for check in results)
    is_red = any(own[name].severity == dg.AssetCheckSeverity.ERROR for name in failed)
    assert is_red or not (is_urgent or "Urgent" in text), text
    if text.startswith("All is well"):
        assert (exit_code, [check.check_name for check in results if not check.passed]) == (0, []), text
    assert "Urgent" in text or not is_urgent, text
    assert health["open_gaps"] == sum(layer["open_gaps"] for layer in told["layers"].values())
    for name, layer in told["layers"].items():
        still_open = layer["open_gaps"] - layer["acknowledged_gaps"]
        gaps_text = own["no_open_gap"].description.partition("Rows have no key")[0]
        assert f"{still_open} in `{name}`" in gaps_text if still_open else f" in `{name}`" not in gaps_text, text
    for check in results:
        if check.check_name in ("positive", "no_anomalies") and "nothing is known" not in check.description.lower():
            assert (check.check_name in text) == (not check.passed), text


def _verdicts_agree(office):
    """The table of layers on `health` against the text of `status`, which has a heading for each verdict."""
    states, text, said = layer_states(office), page(office, HEALTH)["1. Result"], {}
    for part in office.status().stdout.split("\n\n"):
        heading, _, lines = part.partition("\n")
        if heading == "Layers that have had no current run":
            said |= dict.fromkeys(lines.strip().split(", "), "no current run")
        elif heading.startswith("Layers that"):
            names = set(re.findall(r"^\w+", lines, re.MULTILINE)) & set(GAP_CHECKS)
            said |= dict.fromkeys(names, "well" if heading == "Layers that are well" else "unwell")
    assert said == {name: state if state in ("well", "no current run") else "unwell" for name, state in states.items()}
    assert text.startswith("All is well") == (set(said.values()) == {"well"} and "A dry run" not in text), text
    assert all(
        f"`{name}`" in text.partition("had no current run:")[2] for name in said if said[name] == "no current run"
    )


def _layers_agree(told, shown):
    for name, layer in told["layers"].items():
        asset, gap_check = GAP_CHECKS[name]
        own = {check: result for (of, check), result in shown.items() if of == asset}
        if not (layer["last_run"] or layer["open_gaps"]):
            continue
        assert own, f"{name} has no checks"
        assert [check for check, result in own.items() if isinstance(result, str)] == [], f"{name} lacks a result"
        assert count(own["no_persistent_gap"]) == layer["persistent_gaps"], name
        if layer["last_result"] == "fallido":
            assert not any(result.passed for result in own.values()), name
            continue
        findings = layer["open_gaps"] - layer["acknowledged_gaps"] + (layer.get("no_key") or 0)
        if own[gap_check].description.startswith("The dry run"):
            assert (findings, own[gap_check].passed, own[gap_check].severity.value) == (0, False, "WARN"), name
            continue
        assert count(own[gap_check]) == findings, name
        assert own[gap_check].passed == bool(layer["last_run"] and not findings), name


def _quarantine_agrees(told, shown):
    records = sum(file["records"] for file in told["quarantine"].get("waste", []))
    assert count(shown[HEALTH, "no_quarantined_file"]) == records
    if not isinstance(on_the_table := shown.get(("raw/waste", "nothing_newly_quarantined"), "none"), str):
        assert count(on_the_table) == records


def _views_agree(office, told, shown):
    open_gaps, history = office.world.table("faltantes_persistentes"), office.world.table("faltantes_historial")
    acknowledged = [gap for gap in open_gaps if gap["estado"] == "aceptado"]
    persistent = [gap for gap in open_gaps if gap["persistente"] and gap["estado"] != "aceptado"]
    for gaps, in_status, on_the_page in (
        (open_gaps, "open_gaps", "abiertos"),
        (acknowledged, "acknowledged_gaps", "aceptados"),
        (persistent, "persistent_gaps", "persistentes"),
    ):
        by_layer = Counter({name: layer[in_status] for name, layer in told["layers"].items()})
        assert (Counter(gap["layer"] for gap in gaps), page(office, OPEN)[on_the_page]) == (+by_layer, len(gaps))
    assert count(shown[OPEN, "no_persistent_gap"]) == len(persistent)
    past = page(office, HISTORY)
    assert (past["abiertos"], past["resueltos"] + past["vencidos"]) == (len(open_gaps), len(history) - len(open_gaps))
    if any(layer["last_complete_run"] for name, layer in told["layers"].items() if name != "items"):
        for state in office.world.table("consistencia_estado"):
            layer = told["layers"][state["layer"]]
            assert state["ultimo_resultado"] == layer["last_result"]
            assert state["faltantes_ahora"] in (None, layer["open_gaps"])
