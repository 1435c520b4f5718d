import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def test_the_wheel_has_every_file_and_runs_from_another_folder(world, tmp_path):
    source, unpacked = tmp_path / "source", tmp_path / "unpacked"
    package = shutil.copytree(
        REPOSITORY / "consistencia_assets", source / "consistencia_assets", ignore=shutil.ignore_patterns("__pycache__")
    )
    files = {path.relative_to(source).as_posix() for path in package.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "setup.cfg", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == files
        wheel.extractall(unpacked)

    assert world.with_healthy_invoices().start("run", "ingestion", PYTHONPATH=str(unpacked)).wait() == 0
    assert "telemetry:\n  enabled: false" in (world.settings.consistencia_home / "dagster" / "dagster.yaml").read_text()
